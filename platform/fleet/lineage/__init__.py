"""From a run to the cars that it reached, and back; and erasing a run."""
