"""Flow, cuts, noise, flicker and exposure: measured once, for inference and training alike."""
