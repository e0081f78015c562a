"""Run by try-wheel, in the folder where the README's first command has run."""

from pathlib import Path

import av
import cv2
import numpy as np
import pillow_heif

from issfd_cli import Enhancer, VideoOptions, enhance_still, enhance_video
from issfd_cli.video.options import CODECS


def brightness(path):
    """The mean of each frame, from 0 to 255."""
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="gray").mean() for frame in container.decode(video=0)]


before, after = brightness("sample.mp4"), brightness("sample.enhanced.mp4")
assert len(after) == len(before) and np.mean(after) > 2 * np.mean(before), (before, after)

enhancer = Enhancer("fast")
for codec in (codec for codec in CODECS if not codec.endswith("_nvenc")):
    options = VideoOptions(codec, duration=0.05)
    name = {"dnxhr": "dnxhr.mov", "tiff": "tiff"}.get(codec, f"{codec}.mkv")
    output = enhance_video("sample.mp4", name, enhancer=enhancer, options=options).output
    first = output / "000001.tif" if output.is_dir() else output
    assert np.mean(brightness(first)) > 1.5 * before[0], codec
for name, depth in (("a.jpg", 8), ("a.png", 16), ("a.tif", 16)):
    options = VideoOptions(depth=depth)
    enhance_video("sample.preview.png", name, enhancer=enhancer, options=options)
    assert Path(name).stat().st_size > 1000, name

still = enhance_still("sample.mp4", at=0.2, region=(0, 0, 96, 64), enhancer=enhancer).output
pixels = cv2.imread(str(still))
pillow_heif.from_bytes("BGR", (96, 64), pixels.tobytes()).save("b.heic")
cv2.imwrite("c.avif", pixels.astype(np.uint16) * 4, [cv2.IMWRITE_AVIF_DEPTH, 10])
for name in ("b.heic", "c.avif"):
    output = enhance_video(name, enhancer=enhancer, report=f"{name}.png").output
    assert cv2.imread(str(output)).mean() > 0.9 * pixels.mean(), name
