"""Runs a network over a stream of pictures: exposure, look-ahead, state and device."""
