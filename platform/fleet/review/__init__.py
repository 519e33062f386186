"""The run page: watching a run, and marking it up."""
