"""GIE-Net (section 3.2): the light across the frame, held steady over time."""
