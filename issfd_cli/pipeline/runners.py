"""Where tasks run. This process is one place; `batch.workers` adds others."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from issfd_cli.settings import EngineSettings, OnDownload
from issfd_cli.video.checksum.record import WEIGHTS_DIGEST_SIZE
from issfd_cli.video.stamp import SHIPPED_MODELS
from issfd_cli.weights.manifest import CLIP_FILE, MODEL_FILE, manifest, sha256

if TYPE_CHECKING:
    from issfd_cli.engine.enhancer import Enhancer

Advance = Callable[[int], None]


class Task[R](Protocol):
    """Work that needs the networks. It can be pickled, and run again if a run is lost."""

    @property
    def frames(self) -> int: ...

    def run(self, enhancer: "Enhancer", advance: Advance) -> R: ...


class Runner:
    """Runs tasks in this process, loading the networks when the first one needs them.

    model: the weights as the user named them. loading: a context to load them in.
    """

    in_process = True

    def __init__(
        self,
        settings: EngineSettings,
        on_download: OnDownload | None = None,
        loading: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        model = settings.model
        on_disk = model not in SHIPPED_MODELS and os.path.lexists(os.path.expanduser(model))  # noqa: PTH111
        self.model = str(Path(model).expanduser().absolute()) if on_disk else model
        self.settings, self._loading = settings, loading
        self.failed_to_load, self.seconds_to_load = False, 0.0
        self._on_download = on_download
        self.weights_files = _list_weights_files(Path(self.model)) if on_disk else []

    @classmethod
    def around(cls, enhancer: "Enhancer") -> "Runner":
        """An enhancer does not say how it was named, so other weights go by their SHA-256."""
        names = {listed.sha256: name for name, listed in manifest().items()}
        model = names.get(enhancer.fingerprint, enhancer.fingerprint)
        runner = cls(EngineSettings(model, enhancer.device, enhancer.look))
        runner.enhancer, runner.fingerprint = enhancer, enhancer.fingerprint
        return runner

    @property
    def workers(self) -> int:
        return 1

    @cached_property
    def enhancer(self) -> "Enhancer":
        self.failed_to_load = True
        began, computed = time.perf_counter(), time.process_time()
        with self._loading():
            from issfd_cli.engine.enhancer import Enhancer

            enhancer = Enhancer.from_settings(self.settings, self._on_download)
        self.failed_to_load = False
        # The processor's time leaves out a download, which the next run will not need.
        self.seconds_to_load = min(time.perf_counter() - began, time.process_time() - computed)
        return enhancer

    @cached_property
    def fingerprint(self) -> str:
        from issfd_cli.weights.catalogue import fingerprint

        return fingerprint(self.settings.model, self._on_download)

    @cached_property
    def weights_fingerprint(self) -> str:
        """`fingerprint`, followed by that of an exported CLIP beside the model."""
        return self.fingerprint + "".join(map(sha256, self.weights_files[1:]))

    @property
    def custom_weights_digest(self) -> bytes:
        """Zeros for a shipped model, whose newer weights do not invalidate an output."""
        if self.model in SHIPPED_MODELS:
            return bytes(WEIGHTS_DIGEST_SIZE)
        return hashlib.sha256(self.weights_fingerprint.encode()).digest()[:WEIGHTS_DIGEST_SIZE]

    def run[R](self, tasks: Sequence[Task[R]], advance: Advance) -> Iterator[R]:
        """Yield the tasks' results, in any order."""
        for task in tasks:
            yield task.run(self.enhancer, advance)

    def close(self) -> None:
        """Stop any workers."""


def _list_weights_files(model: Path) -> list[Path]:
    """The files that a `--model` path loads: the network's, then any exported CLIP."""
    network = model / MODEL_FILE if model.is_dir() else model
    return [path for path in (network, network.with_name(CLIP_FILE)) if path.is_file()]
