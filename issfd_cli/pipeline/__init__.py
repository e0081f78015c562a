"""One source from end to end: plan it, enhance its spans, and join them into the output."""
