import subprocess
import sys

import numpy as np
from scenes import gpu_flow

from issfd_cli import selfcheck
from issfd_cli.analysis import flow
from issfd_cli.engine.device import choose
from issfd_cli.engine.tuned import TunedNetwork
from issfd_cli.weights.catalogue import model_file
from issfd_cli.weights.store import read_network

BARE = """
import sys
sys.modules.update(dict.fromkeys(["av", "open_clip", "huggingface_hub", "rich", "PIL"]))
from issfd_cli import selfcheck
from issfd_cli.cli.main import cli
selfcheck.COMPARED_SIZE = selfcheck.TIMED_SIZE = 64, 96
selfcheck.COMPARED_FRAMES, selfcheck.TRAINING_STEPS = 4, 40
cli(["check", "--device", "cpu"])
"""


def test_a_device_is_checked_with_no_codec_clip_or_hub():
    run = subprocess.run([sys.executable, "-c", BARE], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    names = [line.partition(":")[0] for line in run.stdout.splitlines()]
    models = "full without CLIP", "fast"
    wanted = [f"{model}, {what}" for model in models for what in ("picture", "speed")]
    assert names == ["device", *wanted, "training"]


def test_without_clip_the_flow_of_a_gpu_passes_the_check(monkeypatch):
    pictures = selfcheck._pan(np.random.default_rng(0), (144, 256), 12)[0]
    network = read_network(model_file("full"))
    tuned = TunedNetwork(network, choose("cpu"), selfcheck._EvenFeatures)
    usual = list(selfcheck._enhanced(tuned, pictures))
    monkeypatch.setattr(flow, "dense_inverse_search", gpu_flow)
    assert (
        selfcheck._psnr(iter(usual), selfcheck._enhanced(tuned, pictures))
        > selfcheck.LEAST_PSNR + 3
    )


def test_a_wrong_picture_fails_the_check(issfd, monkeypatch):
    found = [selfcheck.Finding("fast picture", "9.0 dB from the CPU's", passed=False)]
    monkeypatch.setattr(selfcheck, "findings", lambda device: found)
    result = issfd("check")
    assert result.exit_code == 1
    assert "failed on fast picture" in result.output
