"""How to enhance. Standard library only, so that `--help` can show the defaults."""

from collections.abc import Callable
from dataclasses import dataclass

from issfd_cli.errors import SettingsError

MAX_STOPS, MAX_SHADOWS, MAX_SATURATION = 4, 2, 3
MAX_THREADS = 1024
EXPOSURES = ("auto", "keep")
# A frame depends on no more frames than these, so a segment can start anywhere.
CONTEXT_BEFORE = 60
CONTEXT_AFTER = 24

OnDownload = Callable[[str, int, int], None]  # A name, the bytes done and the bytes in all.


@dataclass(frozen=True)
class Look:
    """The controls that change the picture.

    brightness: stops of light above the automatic exposure. Below 0 it lifts less.
    denoise: 1 removes all the noise that the model finds, 0 none.
    neutral: take out the colour of the light instead of keeping it.
    shadows: how far dark areas are lifted beyond lit ones; 0 is one gain for the whole frame.
    saturation: a factor on the colours; 0 is grey.
    deflicker: even out the light from frame to frame.
    exposure: "keep" leaves the brightness as it was filmed, and only cleans.
    """

    brightness: float = 0.0
    denoise: float = 1.0
    neutral: bool = False
    shadows: float = 1.0
    saturation: float = 1.0
    deflicker: bool = True
    exposure: str = "auto"

    def __post_init__(self) -> None:
        if not abs(self.brightness) <= MAX_STOPS:
            raise SettingsError(f"brightness must be between -{MAX_STOPS} and {MAX_STOPS} stops")
        if not 0 <= self.denoise <= 1:
            raise SettingsError("denoise must be between 0 and 1")
        if not 0 <= self.shadows <= MAX_SHADOWS:
            raise SettingsError(f"shadows must be between 0 and {MAX_SHADOWS}")
        if not 0 <= self.saturation <= MAX_SATURATION:
            raise SettingsError(f"saturation must be between 0 and {MAX_SATURATION}")
        if self.exposure not in EXPOSURES:
            raise SettingsError(f"exposure must be {' or '.join(EXPOSURES)}")


@dataclass(frozen=True)
class EngineSettings:
    """Everything that an `Enhancer` is built from.

    model: "full", "fast", a weights file, a training folder or hf://owner/repo[@revision].
    device: "auto", "cpu", "mps", "cuda" or "cuda:N".
    threads: CPU threads to compute on; None uses every core.
    """

    model: str = "full"
    device: str = "auto"
    look: Look = Look()
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.threads is not None:
            check_threads(self.threads)


def check_threads(threads: int) -> None:
    if not 1 <= threads <= MAX_THREADS:
        raise SettingsError(f"threads must be between 1 and {MAX_THREADS}")
