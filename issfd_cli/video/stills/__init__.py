"""Photographs, with their metadata."""
