"""The platform: the Django project that cars upload to and that people review, train and approve in."""

# Importing it switches the libraries' telemetry off. Nothing heavier belongs here: a car's install runs `fleet.cli`.
import pipelines  # noqa: F401
