"""The run format: what a drive looks like on disk, and how to write and read it."""
