"""The record inside an output that tells an intact file from a truncated or an edited one."""
