"""The training loop: steps, the log, checkpoints and the result."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from filelock import FileLock, Timeout

from issfd_cli.engine.device import is_out_of_memory, limit_threads
from issfd_cli.errors import TrainingError
from issfd_cli.settings import OnDownload
from issfd_cli.training import checkpoint, report, setup
from issfd_cli.training.checkpoint import Position
from issfd_cli.training.ranks import Ranks, joined
from issfd_cli.training.recipe import Recipe
from issfd_cli.training.run_directory import LOG_FILE, check_run_directory, get_preview_path
from issfd_cli.training.settings import TrainSettings
from issfd_cli.training.sources import describe_sources, gather_sources
from issfd_cli.weights.manifest import MODEL_FILE
from issfd_cli.weights.store import save_network

LOG_EVERY = 50


@dataclass(frozen=True)
class Callbacks:
    """Called on the first rank only. `progress` gets the step, the share done and the loss.

    `verdict` gets a line on whether the run helped, from the recipes that can tell.
    """

    note: Callable[[str], None] = lambda text: None
    progress: Callable[[int, float, float], None] = lambda step, done, loss: None
    download: OnDownload | None = None
    verdict: Callable[[str], None] = lambda text: None


def train(settings: TrainSettings, callbacks: Callbacks | None = None) -> Path:
    """Train, or go on with the run that `settings.out` holds. Returns that folder."""
    limit_threads(settings.threads)
    with joined(settings.device) as ranks:
        callbacks = callbacks if callbacks and ranks.index == 0 else Callbacks()
        sources = gather_sources(settings, callbacks.note)
        out = settings.out
        resumable = (out / checkpoint.FILE).exists()
        check_run_directory(out, resumable)
        network = setup.build_network(settings, ranks, callbacks.download)
        recipe = setup.build_recipe(settings, network, sources, ranks, callbacks.download)
        out.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(out / f".rank{ranks.index}.lock", timeout=0):
                _Run(settings, recipe, ranks, sources, callbacks).finish(resumable)
        except Timeout:
            raise TrainingError(f"another run is using {out}") from None
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise TrainingError("the GPU is out of memory; lower --batch or --crop") from error
    return out


class _Run:
    def __init__(
        self,
        settings: TrainSettings,
        recipe: Recipe,
        ranks: Ranks,
        sources: dict[Path, int],
        callbacks: Callbacks,
    ) -> None:
        self.settings, self.recipe, self.ranks, self.callbacks = settings, recipe, ranks, callbacks
        self.network, self.optimisers, self.sources = recipe.network, recipe.optimisers(), sources
        self.position, values = Position(), settings.recipe_values
        self.steps = values.steps
        if values.epochs:  # An epoch is one crop for each frame of the data.
            frames = values.epochs * sum(sources.values())
            self.steps = max(1, round(frames / (values.batch * ranks.count)))
        self.identity: dict[str, Any] = {
            "recipe": settings.recipe,
            "model": asdict(self.network.config),
            "start": setup.starting_point(settings),
            "teacher": settings.teacher,
            **describe_sources(sources),
            "batch, crop or rate": [values.batch, values.crop, values.rate],
            "seed": settings.seed,
        }

    def finish(self, resume: bool) -> None:
        path = self.settings.out / checkpoint.FILE
        if resume:
            self.position = checkpoint.restore(path, self.network, self.optimisers, self.identity)
            self.callbacks.note(f"Resuming from step {self.position.step}")
        self.recipe.begin(self.position.step)
        recent: dict[str, list[float]] = defaultdict(list)
        began = time.monotonic() - self.position.seconds
        saved = time.monotonic()
        while (done := self.done()) < 1:
            terms = self.step(done)
            self.position = Position(self.position.step + 1, time.monotonic() - began)
            for name, value in terms.items():
                recent[name].append(value)
            self.callbacks.progress(self.position.step, done, next(iter(terms.values())))
            if self.position.step % LOG_EVERY == 0:
                self.log(recent)
            if time.monotonic() - saved >= self.settings.checkpoint_seconds:
                self.save()
                saved = time.monotonic()
        self.log(recent)
        self.save()
        if self.ranks.index == 0:
            verdict = self.recipe.conclude()
            if verdict:
                self.callbacks.verdict(verdict)
            save_network(self.network, self.settings.out / MODEL_FILE)
            try:
                report.write_card(self.settings, self.identity, self.position, self.ranks, verdict)
            except FileExistsError:
                card = self.settings.out / report.CARD
                self.callbacks.note(f"{card} was edited, so it was not updated")

    def done(self) -> float:
        """The same on every rank, though their clocks differ."""
        if self.steps:
            return self.position.step / self.steps
        seconds = torch.tensor(self.position.seconds, device=self.ranks.device.name)
        self.ranks.average([seconds])
        return float(seconds) / (60 * (self.settings.minutes or 1))

    def step(self, done: float) -> dict[str, float]:
        terms = self.recipe.losses(self.position.step)
        values = torch.stack(list(terms.values()))
        if values.requires_grad:  # An ablation may leave a recipe nothing to learn.
            values.sum().backward()
        values = values.detach()
        # Each part is clipped alone, so that a rough batch for one does not slow the other.
        parts = [self.network.light], [self.network.merge, self.network.denoiser]
        groups = [[p for m in part for p in m.parameters() if p.grad is not None] for part in parts]
        self.ranks.average([values, *(p.grad for g in groups for p in g if p.grad is not None)])
        norms = [torch.nn.utils.clip_grad_norm_(group, 0.3) for group in groups if group]
        if not torch.isfinite(values.sum() + sum(norms)):
            raise TrainingError(
                f"the loss is not finite at step {self.position.step + 1}; the last checkpoint is"
                " intact; start a new run with a lower --rate"
            )
        rate = self.recipe.values.rate * self.recipe.schedule(self.position.step, done)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        self.network.zero_grad()
        return dict(zip(terms, values.tolist(), strict=True))

    def log(self, recent: dict[str, list[float]]) -> None:
        if recent and self.ranks.index == 0:
            row = vars(self.position) | {"waited": self.recipe.waited}
            row |= {name: fmean(values) for name, values in recent.items()}
            with (self.settings.out / LOG_FILE).open("a", encoding="utf-8") as file:
                file.write(json.dumps({name: round(v, 6) for name, v in row.items()}) + "\n")
        recent.clear()

    def save(self) -> None:
        if self.ranks.index:
            return
        if not all(torch.isfinite(p).all() for p in self.network.parameters()):
            raise TrainingError("the weights are not finite; the last checkpoint is intact")
        out = self.settings.out
        checkpoint.save(
            out / checkpoint.FILE, self.network, self.optimisers, self.position, self.identity
        )
        save_network(self.network, out / MODEL_FILE)
        if self.recipe.shown:
            with suppress(FileExistsError):  # This step is saved already, or it is a user's file.
                report.write_preview(get_preview_path(out, self.position.step), self.recipe.shown)
