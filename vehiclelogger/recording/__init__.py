"""Turns what the sources deliver into runs in the spool."""
