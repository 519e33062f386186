from django.dispatch import Signal

runs_accepted = Signal()
"""Sent with `runs`, inside the transaction, when they are accepted and again when an accepted run becomes complete."""

run_declared = Signal()
"""Sent with `run` and its `header`, inside the transaction, each time that a run is declared."""

run_settled = Signal()
"""Sent with `run`, which is locked, after any change to its files or header. A receiver that fails is logged and passed
over, so each has a transaction of its own."""
