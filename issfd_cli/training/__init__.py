"""Learning weights from footage."""
