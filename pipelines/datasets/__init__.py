"""Which stretches of which runs a model learns from, and their frames as arrays."""
