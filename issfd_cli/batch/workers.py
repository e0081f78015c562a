"""Runners that spread tasks over several devices, or over a Dask cluster."""

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import (
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    as_completed,
)
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import lru_cache
from multiprocessing.connection import Connection

from issfd_cli.errors import DeviceError, IssfdError, SettingsError, WeightsError
from issfd_cli.pipeline.runners import Advance, Runner, Task
from issfd_cli.process import collector_paused, reuse_memory, usable_cores
from issfd_cli.settings import EngineSettings, OnDownload

ATTEMPTS = 3
CONNECT_SECONDS = 10
_ONE_AT_A_TIME = threading.Lock()
_DIED = "workers keep dying on the same task; are they out of memory?"


def make_runner(
    settings: EngineSettings, scheduler: str | None = None, on_download: OnDownload | None = None
) -> Runner:
    """The command's runner. `settings.device` may name several devices, with commas between."""
    devices = [device.strip() for device in settings.device.split(",")]
    if scheduler and len(devices) > 1:
        raise SettingsError("on a cluster each worker has one device; name one, or none")
    if scheduler:
        return ClusterRunner(settings, scheduler)
    if len(devices) > 1:
        return DeviceRunner(settings, devices)
    return Runner(settings, on_download, collector_paused)


class _CannotLoad(Exception):
    """Carries back an error that is the worker's fault and not its task's."""


@lru_cache(maxsize=1)
def _loaded(settings: EngineSettings, fingerprint: str) -> Runner:
    reuse_memory()  # A Dask worker has no other start-up code of ours.
    runner = Runner(settings, loading=collector_paused)
    if runner.enhancer.fingerprint != fingerprint:
        raise WeightsError(f"a worker has different weights for {settings.model}")
    return runner


def _work[R](task: Task[R], settings: EngineSettings, fingerprint: str) -> R:
    """What every worker runs. It keeps its networks loaded from one task to the next."""
    with _ONE_AT_A_TIME:
        try:
            runner = _loaded(settings, fingerprint)
        except IssfdError as error:
            raise _CannotLoad(error) from None
        return task.run(runner.enhancer, lambda frames: None)


class _Remote(Runner):
    in_process = False

    def submit[R](self, task: Task[R]) -> Future[R]:
        raise NotImplementedError

    def run[R](self, tasks: Sequence[Task[R]], advance: Advance) -> Iterator[R]:
        futures = {self.submit(task): task for task in tasks}
        try:
            for future in as_completed(futures):
                result = future.result()
                advance(futures[future].frames)
                yield result
        except _CannotLoad as failure:
            self.failed_to_load = True
            raise failure.args[0] from None
        finally:
            for future in futures:
                future.cancel()


class DeviceRunner(_Remote):
    """A process a device. One that dies is replaced, and its task is run again."""

    def __init__(self, settings: EngineSettings, devices: list[str]) -> None:
        share = max(1, (settings.threads or usable_cores()) // len(devices))
        super().__init__(replace(settings, threads=share))
        self._devices = devices
        self._threads = ThreadPoolExecutor(len(devices))
        self._far_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pools = [_new_process(self._far_end) for _ in devices]
        self._closed = False
        self._idle: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(len(devices)):
            self._idle.put(slot)

    @property
    def workers(self) -> int:
        return len(self._devices)

    def submit[R](self, task: Task[R]) -> Future[R]:
        return self._threads.submit(self._on_idle_device, task, self.fingerprint)

    def _on_idle_device[R](self, task: Task[R], fingerprint: str) -> R:
        slot = self._idle.get()
        settings = replace(self.settings, model=self.model, device=self._devices[slot])
        try:
            for _ in range(ATTEMPTS):
                try:
                    return self._pools[slot].submit(_work, task, settings, fingerprint).result()
                except BrokenProcessPool:
                    if self._closed:
                        raise
                    self._pools[slot] = _new_process(self._far_end)
            raise DeviceError(_DIED)
        finally:
            self._idle.put(slot)

    def close(self) -> None:
        self._closed = True
        self._lifeline.close()
        for pool in self._pools:
            pool.shutdown(wait=False, cancel_futures=True)
        self._threads.shutdown()


def _new_process(lifeline: Connection) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow, (lifeline,))


def _follow(lifeline: Connection) -> None:
    """End this worker as soon as its parent lets go of the pipe, or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class ClusterRunner(_Remote):
    """Dask gives the task of a worker that dies to another."""

    def __init__(self, settings: EngineSettings, address: str) -> None:
        super().__init__(settings)
        try:
            from distributed import Client
        except ImportError as error:
            raise SettingsError("--scheduler needs Dask: pip install 'issfd[cluster]'") from error
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DeviceError(f"cannot reach a Dask scheduler at {address}") from error
        self._executor = self._client.get_executor(pure=False)

    @property
    def workers(self) -> int:
        return max(1, len(self._client.nthreads()))

    def submit[R](self, task: Task[R]) -> Future[R]:
        settings = replace(self.settings, model=self.model)
        future: Future[R] = self._executor.submit(_work, task, settings, self.fingerprint)
        return future

    def run[R](self, tasks: Sequence[Task[R]], advance: Advance) -> Iterator[R]:
        from distributed import KilledWorker

        try:
            yield from super().run(tasks, advance)
        except KilledWorker as error:
            raise DeviceError(_DIED) from error
        except CancelledError as error:
            raise DeviceError("the Dask scheduler has gone, or cancelled the work") from error

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
