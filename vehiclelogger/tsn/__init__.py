"""Time-sensitive networking: IEEE 1722 streams, 802.1CB redundancy and the state of gPTP."""
