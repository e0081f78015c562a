"""Brighten, denoise and deflicker dark video.

Names are imported on first use, so that the command line starts without torch or FFmpeg.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from issfd_cli.errors import (
    DeviceError,
    InputError,
    IssfdError,
    OutputError,
    SettingsError,
    TrainingError,
    WeightsError,
)
from issfd_cli.notices import Notice, NoticeKind
from issfd_cli.settings import EngineSettings, Look
from issfd_cli.video.options import VideoOptions

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer
    from issfd_cli.pipeline.api import enhance_still, enhance_video
    from issfd_cli.pipeline.report import Progress, Result

__all__ = [
    "DeviceError",
    "EngineSettings",
    "Enhancer",
    "InputError",
    "IssfdError",
    "Look",
    "Notice",
    "NoticeKind",
    "OutputError",
    "Progress",
    "Result",
    "SettingsError",
    "TrainingError",
    "VideoOptions",
    "WeightsError",
    "enhance_still",
    "enhance_video",
]
_HOMES = {
    "Enhancer": "engine.enhancer",
    "enhance_still": "pipeline.api",
    "enhance_video": "pipeline.api",
    "Progress": "pipeline.report",
    "Result": "pipeline.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
