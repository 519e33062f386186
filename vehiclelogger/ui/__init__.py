"""How a driver talks to the running logger."""
