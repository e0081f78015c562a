import os
import signal
import sys
from pathlib import Path

import pytest
from clips import invoke
from hypothesis import settings

STANDIN = Path(__file__).parent / "standin"
sys.path.append(str(STANDIN))

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("quick")


@pytest.fixture
def standin(monkeypatch, tmp_path_factory):
    """Swap the engine for a NumPy one, here and in child processes. Returns its log's path."""
    import fake_engine

    for name in fake_engine.REPLACES:
        monkeypatch.setitem(sys.modules, name, fake_engine)
    log = tmp_path_factory.mktemp("standin") / "log"
    monkeypatch.setenv("STANDIN_LOG", str(log))
    monkeypatch.setenv("PYTHONPATH", str(STANDIN), prepend=os.pathsep)
    return log


@pytest.fixture
def issfd():
    return invoke
