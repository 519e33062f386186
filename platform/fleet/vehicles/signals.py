from django.dispatch import Signal

rig_changed = Signal()
"""Sent with `vehicle` when a car's latest run has another rig than the one before, or is its first."""

orders_changed = Signal()
"""Sent with `vehicles`, inside the transaction, when their group changes or what their group is told to do."""
