"""Datasets, the jobs that train on them, and the decision on each model."""
