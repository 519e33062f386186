"""Runs on the platform: upload, ingest and review."""
