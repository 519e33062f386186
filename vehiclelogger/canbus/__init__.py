"""CAN frames as columns, DBC files, and the decoding of signals."""
