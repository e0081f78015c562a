"""What a training run is asked to do. Standard library only."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from issfd_cli.errors import SettingsError

SCRATCH = "scratch"
GIE_NET, SGRD_NET = ("light",), ("merge", "denoiser")  # The modules of `Network`.
MOST_CROP, MOST_BATCH, MOST_WORKERS = 2048, 4096, 256


@dataclass(frozen=True)
class Defaults:
    """parts: the modules that a recipe trains. The others stay as `model` has them."""

    batch: int
    crop: int
    rate: float
    steps: int | None = None
    epochs: float | None = None
    from_scratch: bool = False
    parts: tuple[str, ...] = SGRD_NET


RECIPES = {
    "adapt": Defaults(batch=8, crop=128, rate=3e-4, steps=2000),
    "paper": Defaults(4, 256, 3e-4, epochs=50, from_scratch=True, parts=GIE_NET + SGRD_NET),
    "synthetic": Defaults(batch=16, crop=128, rate=4e-3, steps=50_000, from_scratch=True),
    "light": Defaults(24, 128, 4e-3, steps=20_000, from_scratch=True, parts=GIE_NET),
}


@dataclass(frozen=True)
class TrainSettings:
    """None means the recipe's default. At most one of steps, minutes and epochs is given.

    model: "full" or "fast" for that shape, or any weights, to take their shape and start from them.
    init: other weights to start from wherever the shapes match, or "scratch".
    teacher: weights whose results the synthetic recipe also learns from.
    changes: fields of `ModelConfig` to alter, which is how the ablations are run.
    reuse: how often, on average, each prepared frame is learnt from.
    """

    data: Path
    out: Path = Path("runs/issfd")
    recipe: str = "adapt"
    model: str = "full"
    init: str | None = None
    teacher: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    minutes: float | None = None
    epochs: float | None = None
    batch: int | None = None
    crop: int | None = None
    rate: float | None = None
    reuse: int = 6
    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    workers: int | None = None
    checkpoint_seconds: float = 60

    def __post_init__(self) -> None:
        lengths = [n for n in (self.steps, self.minutes, self.epochs) if n is not None]
        if len(lengths) > 1:
            raise SettingsError("give only one of --steps, --minutes and --epochs")
        if self.recipe not in RECIPES:
            raise SettingsError(f"the recipe must be one of {', '.join(RECIPES)}")
        if self.teacher is not None and self.recipe != "synthetic":
            raise SettingsError("--teacher needs --recipe synthetic")
        amounts = [*lengths, self.batch, self.rate, self.reuse]
        if not all(amount is None or 0 < amount < float("inf") for amount in amounts):
            raise SettingsError("the length, batch, rate and reuse must be above zero")
        if self.crop is not None and self.crop not in range(64, MOST_CROP + 1, 64):
            raise SettingsError(f"the crop must be a multiple of 64, up to {MOST_CROP}")
        if (self.batch or 0) > MOST_BATCH or (self.workers or 0) > MOST_WORKERS:
            raise SettingsError(f"the most are a batch of {MOST_BATCH} and {MOST_WORKERS} workers")

    @property
    def recipe_values(self) -> Defaults:
        """The recipe's defaults, overruled by what was given."""
        given: dict[str, Any] = {"batch": self.batch, "crop": self.crop, "rate": self.rate}
        given = {name: value for name, value in given.items() if value is not None}
        if self.steps or self.minutes or self.epochs:
            given |= {"steps": self.steps, "epochs": self.epochs}
        return replace(RECIPES[self.recipe], **given)
