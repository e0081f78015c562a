"""Which device to compute on, and in what precision."""

import re
import warnings
from dataclasses import dataclass

import cv2
import torch

from issfd_cli.errors import DeviceError, IssfdWarning, SettingsError
from issfd_cli.settings import check_threads


@dataclass(frozen=True)
class Device:
    name: str
    dtype: torch.dtype
    description: str

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    @property
    def training_dtype(self) -> torch.dtype:
        """bfloat16 needs no loss scaling. A GPU without it trains in float32."""
        if self.name.startswith("cuda") and torch.cuda.is_bf16_supported(False):
            return torch.bfloat16
        return self.dtype if self.name == "cpu" else torch.float32


def choose(name: str = "auto") -> Device:
    """Half precision only where the hardware has it: emulated, it is slower than float32."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise SettingsError(f"unknown device {name!r}: use auto, cpu, mps, cuda or cuda:N")
    has_mps = torch.backends.mps.is_available()
    if name == "auto":
        name = _usable_gpu() or ("mps" if has_mps else "cpu")
    if name == "cpu":
        dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
        return Device(name, dtype, f"CPU ({torch.backends.cpu.get_cpu_capability()})")
    if name == "mps":
        if not has_mps:
            raise DeviceError("no Apple GPU is available to PyTorch; use --device cpu")
        return Device(name, torch.float16, "Apple GPU")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count or not torch.cuda.is_available():
        raise DeviceError(f"{name} is not available (PyTorch sees {count} GPUs); use --device cpu")
    if problem := _missing_kernels(index):
        raise DeviceError(f"{problem}; install a build of PyTorch that has, or use --device cpu")
    dtype = torch.float16 if torch.cuda.get_device_capability(index) >= (7, 0) else torch.float32
    return Device(f"cuda:{index}", dtype, torch.cuda.get_device_name(index))


def _usable_gpu() -> str | None:
    """The first GPU that the installed PyTorch can run on. Warns if there are only others."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    problems = [_missing_kernels(index) for index in range(count)]
    if None in problems:
        return f"cuda:{problems.index(None)}"
    if problems:
        warnings.warn(f"using the CPU: {problems[0]}", IssfdWarning, stacklevel=1)
    return None


def _missing_kernels(index: int) -> str | None:
    """Why PyTorch cannot run on a GPU that it sees, or None if it can.

    A binary (sm_86) runs on its own generation from that revision on, and PTX (compute_90) on
    every later GPU. A ROCm build lists neither.
    """
    with warnings.catch_warnings(action="ignore"):  # PyTorch says the same in twenty lines.
        gpu = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built or any(
        (int(major), int(minor)) <= gpu and (kind == "compute" or int(major) == gpu[0])
        for kind, major, minor in built
    ):
        return None
    name = torch.cuda.get_device_name(index)
    return f"PyTorch {torch.__version__} has no kernels for the {name} (sm_{gpu[0]}{gpu[1]})"


def is_out_of_memory(error: RuntimeError) -> bool:
    """Apple's GPU raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def limit_threads(threads: int | None) -> None:
    """Applies to the whole process, as torch and OpenCV have one pool each."""
    if threads is not None:
        check_threads(threads)
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
