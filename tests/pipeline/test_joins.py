"""With the real engine: a resumed run must look like an unbroken one."""

import numpy as np
import pytest
from clips import make_clip, psnr, read_video

from issfd_cli import Enhancer, VideoOptions, enhance_video


def test_a_join_cannot_be_seen(tmp_path):
    source = make_clip(tmp_path / "a.mp4", 110, 8, sound=None)
    arguments = {"enhancer": Enhancer("fast", "cpu"), "options": VideoOptions(crf=0)}
    unbroken = read_video(enhance_video(source, **arguments).output)[1]

    def stop(progress):
        if progress.done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        enhance_video(source, tmp_path / "b.mp4", on_progress=stop, **arguments)
    result = enhance_video(source, tmp_path / "b.mp4", **arguments)
    assert result.notices == ("resuming: 80 of 110 frames are already done",)
    resumed = read_video(result.output)[1]
    assert psnr(resumed, unbroken).min() >= 38
    assert np.abs(np.diff((resumed - unbroken).mean(axis=(1, 2)))).max() <= 0.5
