"""With this folder on PYTHONPATH, every Python process gets the stand-in engine."""

import fake_engine

fake_engine.install()
