"""Finding, fetching, checking and storing weights."""
