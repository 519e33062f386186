"""Drivers for the simulated town. They are here so that another process can import them."""


class Steady:
    """Always gives the same outputs, and keeps what it was given."""

    def __init__(self, **outputs):
        self.outputs, self.given = {"steering": 0.0, "throttle": 0.1, "brake": 0.0} | outputs, []

    def observe(self, message):
        self.given.append(message)

    def step(self, time_ns, frame):
        return self.outputs
