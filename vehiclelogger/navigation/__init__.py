"""Where the car has been, where it means to go, and how it follows a path there."""
