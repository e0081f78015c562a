"""Many files, and many workers."""
