from django.dispatch import Signal

model_approved = Signal()
"""Sent inside the approving transaction, with `model` and `by`."""
