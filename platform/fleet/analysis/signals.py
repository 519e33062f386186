from django.dispatch import Signal

layer_written = Signal()
"""Sent on the background worker with `analysis` and its `layer`, inside the transaction that marks it as done."""
