"""Scoring enhanced footage against references."""
