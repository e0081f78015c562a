"""Turn what FFmpeg and the operating system raise into one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from av.error import FFmpegError

from issfd_cli.errors import InputError, OutputError
from issfd_cli.picture import MAX_SIDE


def cause(error: BaseException) -> str:
    return str(getattr(error, "strerror", None) or error)


@contextmanager
def reading(name: object) -> Iterator[None]:
    try:
        yield
    except (OSError, FFmpegError) as error:
        raise InputError(f"cannot read {name}: {cause(error)}") from error


@contextmanager
def writing(name: object) -> Iterator[None]:
    """A closed pipe passes through: its reader has had enough, which is no failure."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, FFmpegError) as error:
        raise OutputError(f"cannot write {name}: {cause(error)}") from error


def check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{name} is {width}x{height}, over the limit of {MAX_SIDE}x{MAX_SIDE}")
