"""`fleetloop demo`: two simulated cars go round the whole loop."""
