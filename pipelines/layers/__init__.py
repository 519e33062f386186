"""Layers: what analysers read, what they write, and the files that hold it."""
