from django.dispatch import Signal

model_judged = Signal()
"""Sent with `model`, inside the transaction that publishes it, whether it passed the gate or not."""

model_approved = Signal()
"""Sent inside the approving transaction, with `model` and `by`.

`by` is None for a policy, which approves for shadow mode only. It is sent again when a person confirms that.
"""

model_rejected = Signal()
"""Sent inside the rejecting transaction, with `model` and `by`. A policy may have approved the model before."""
