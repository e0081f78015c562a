"""From frames to packets, and from packets and the source's other tracks to a file."""
