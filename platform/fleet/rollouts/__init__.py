"""Which model each car should run, and the signed metadata that tells it so."""
