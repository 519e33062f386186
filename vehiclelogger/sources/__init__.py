"""The sensors, each behind one small interface."""
