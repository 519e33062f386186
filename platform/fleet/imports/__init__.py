"""Bringing in recordings: from this machine's disk, or dropped on the page."""
