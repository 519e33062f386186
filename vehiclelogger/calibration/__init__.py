"""Measures how a camera sees and where it sits, and keeps the results."""
