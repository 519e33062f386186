from django.dispatch import Signal

runs_accepted = Signal()
"""Sent with `runs`, inside the transaction, when they are accepted and again when an accepted run becomes complete."""
