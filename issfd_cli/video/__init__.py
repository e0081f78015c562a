"""Reading and writing media. Knows nothing of the networks."""
