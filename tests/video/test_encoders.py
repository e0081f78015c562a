import os
import sys
from pathlib import Path

import pytest
from clips import make_clip

from issfd_cli import OutputError, SettingsError, VideoOptions
from issfd_cli.video.reader import on_gpu, open_clip
from issfd_cli.video.write import contents
from issfd_cli.video.write.codecs import choose_encoding
from issfd_cli.video.write.containers import MKV
from issfd_cli.video.write.encoder import encoder_options, open_encoder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "a.mp4", 1, size=(2560, 1024), sound=None)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9", "prores", "ffv1"])
def test_segments_from_machines_of_any_size_can_be_joined(source, codec):
    encoding = choose_encoding(open_clip(source).info, MKV, VideoOptions(codec))
    assert len({open_encoder(encoding, threads).extradata for threads in (None, 1, 16)}) == 1


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root may be real-time")
def test_av1_leaves_no_thread_real_time(source):
    context = open_encoder(choose_encoding(open_clip(source).info, MKV, VideoOptions("av1")))
    policies = {os.sched_getscheduler(int(task.name)) for task in Path("/proc/self/task").iterdir()}
    assert context.is_open
    assert os.SCHED_FIFO not in policies


@pytest.mark.parametrize(
    ("opens", "options", "codec"),
    [
        (True, VideoOptions(), "h264_nvenc"),
        (True, VideoOptions(depth=10), "hevc_nvenc"),
        (True, VideoOptions(depth=12), "hevc"),
        (True, VideoOptions(crf=8), "h264"),
        (False, VideoOptions(), "h264"),
    ],
)
def test_nvenc_replaces_only_a_default_encoder(source, monkeypatch, opens, options, codec):
    def check(encoding, own_options=False, device="auto"):
        if "nvenc" in encoding.codec and not opens:
            raise OutputError("no driver")

    monkeypatch.setattr(contents, "check_encoder", check)
    assert contents.plan_contents(open_clip(source), MKV, options, "cuda").encoding.codec == codec


def test_a_gpu_that_is_not_there_leaves_decoding_to_the_cpu(source):
    assert on_gpu(open_clip(source), None, "cuda:99") is None


def test_nvenc_runs_on_the_chosen_gpu(source):
    def options(device, **given):
        named = VideoOptions("av1_nvenc", **given)
        return encoder_options(choose_encoding(open_clip(source).info, MKV, named), None, device)

    assert options("cuda:1")["gpu"] == "1"
    assert "gpu" not in options("auto")
    assert options("cuda:1", encoder_options=(("gpu", "3"),))["gpu"] == "3"
    assert options("auto", crf=63)["cq"] == "63"
    with pytest.raises(SettingsError, match="between 0 and 63"):
        options("auto", crf=64)
