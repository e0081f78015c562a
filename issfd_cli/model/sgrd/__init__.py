"""SGRD-Net (section 3.3): merges aligned frames, and removes the noise that is left."""
