"""The pages of datasets, jobs and models."""
