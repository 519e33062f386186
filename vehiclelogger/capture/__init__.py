"""Capture rules, and the clips that they cut from a run."""
