"""Capture rules, and the clips that they send home."""
