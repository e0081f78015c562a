"""Messages and progress bars, on stderr. Import it inside a command: rich is slow to load."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column
from rich.text import Text

from issfd_cli.cli.pipes import discard_output
from issfd_cli.cli.text import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The work goes on if nobody reads the messages."""
        self.quiet = True
        discard_output(self.file.fileno())


console = _Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: object, style: str | None = None) -> None:
    console.print(printable(text), style=style)


class _Amount(ProgressColumn):
    """A task's `unit` field is "frames", "bytes", any other plural, or empty for no count."""

    def render(self, task: Task) -> Text:
        unit = task.fields["unit"]
        if unit == "bytes":
            return DownloadColumn().render(task)
        if not unit:
            return Text()
        total = "" if task.total is None else f"/{task.total:.0f}"
        speed = f", {task.speed:.1f} fps" if unit == "frames" and task.speed else ""
        return Text(f"{int(task.completed)}{total} {unit}{speed}")


class Bars:
    def __init__(self, progress: Progress, quiet: bool) -> None:
        self.progress = progress
        self._quiet = quiet
        self._downloads: dict[str, TaskID] = {}

    def add(self, label: object, unit: str, total: int | None = None, done: int = 0) -> TaskID:
        return self.progress.add_task(printable(label), total=total, completed=done, unit=unit)

    def download(self, name: str, done: int, total: int) -> None:
        """Pass this as `on_download`."""
        if name not in self._downloads:
            self._downloads[name] = self.add(f"Downloading {name}", "bytes")
            if not (self._quiet or console.is_terminal):
                say(f"Downloading {name} ({total / 1e6:.0f} MB), once")
        task = self._downloads[name]
        self.progress.update(task, completed=done, total=total, visible=done < total)


@contextmanager
def bars(quiet: bool = False) -> Iterator[Bars]:
    """Bars are drawn only on a terminal, and vanish when the block ends."""
    label = Column(no_wrap=True, overflow="ellipsis", max_width=32)
    progress = Progress(
        TextColumn("{task.description}", markup=False, table_column=label),
        BarColumn(),
        _Amount(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=120,
        redirect_stdout=False,
        disable=quiet or not console.is_terminal,
    )
    with progress:
        yield Bars(progress, quiet)
