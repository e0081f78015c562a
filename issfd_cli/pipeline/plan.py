"""Check a job, take its source's identity, and judge what lies at its destination."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from enum import Enum
from functools import cached_property
from pathlib import Path

from issfd_cli.errors import InputError, IssfdError, OutputError, SettingsError
from issfd_cli.pipeline.job import Job, Kind, list_file_descriptors
from issfd_cli.pipeline.runners import Runner
from issfd_cli.pipeline.spans import requested_span
from issfd_cli.pipeline.workspace import State, Workspace
from issfd_cli.video import outputs, stamp_v1
from issfd_cli.video.checksum.record import Integrity, Record
from issfd_cli.video.failures import writing
from issfd_cli.video.reader import open_clip
from issfd_cli.video.snapshot import NO_CONTENT
from issfd_cli.video.stamp import Request, Stamp
from issfd_cli.video.stills.still import format_of
from issfd_cli.video.time_range import TimeRange
from issfd_cli.video.write.containers import FRAMES, MKV, Container, container_for


class Found(Enum):
    """What lies at a destination. The values finish the sentence "The output there ..."."""

    NOTHING = "is absent"
    FINISHED = "is finished"
    OVERWRITTEN = "is to be replaced"
    GROWN = "was made before the input had its present length or header"
    OTHER_SETTINGS = "was made with other settings"
    OTHER_WEIGHTS = "was made with other weights"
    INCOMPLETE = "is incomplete"


class Plan:
    """snapshot: the source before anything read it. path: where the output really goes."""

    def __init__(self, job: Job, runner: Runner) -> None:
        self.job, self.runner, source, options = job, runner, job.source, job.options
        self.snapshot = None if source.kind is Kind.PIPE else source.snapshot()
        self.time_range = source.get_time_range(options)
        self._given_request = Request(
            runner.model, runner.settings.look, options, lambda: runner.fingerprint
        )
        if self.time_range.is_whole:  # A photograph ignores a range.
            options = replace(options, start=0.0, duration=None, end=None)
        self.request = replace(self._given_request, options=options)
        self.path = None if job.writes is Kind.PIPE else real_path(job.output)
        if source.kind is Kind.FRAMES and not job.options.frames:
            raise InputError(f"{source.path} is a folder; --frames reads one as a clip")
        if source.kind is not Kind.STILL:
            container_of(job)
        elif job.writes is Kind.PIPE:
            raise OutputError("a still picture cannot be written to a pipe")
        else:
            format_of(job.output)

    @cached_property
    def stamp(self) -> Stamp:
        content = self.snapshot.content() if self.snapshot else NO_CONTENT
        return Stamp(content, self.request.digest(3), version=3)

    @cached_property
    def record(self) -> Record:
        """The output's checksum record, without the fields that depend on its bytes."""
        return Record(self.time_range, self.runner.custom_weights_digest)

    def examine(self) -> Found:
        """Raises if the destination holds something that this job may not replace."""
        job, path, frames = self.job, self.path, self.job.writes is Kind.FRAMES
        inputs = [*job.source.list_files(), *self.runner.weights_files]
        if not isinstance(job.destination, Path):
            is_source = job.destination is job.source.origin
            if is_source or shares_file(list_file_descriptors(job.destination), inputs):
                raise OutputError("the output stream is the input, which is never overwritten")
        if path is None:
            return Found.NOTHING
        found = Found.NOTHING
        if is_taken(job.output, inputs, frames):
            with writing(job.output):
                found = self._judge(path)
                if frames and found is not Found.FINISHED and not outputs.holds_only_frames(path):
                    raise OutputError(
                        f"{job.output} holds more than enhanced frames; name another folder"
                    )
        if found is not Found.FINISHED and not job.overwrite:
            self._check_resume_state(Workspace(path))
        return found

    def matches_resume_state(self, state: State) -> bool:
        """Whether a resume state belongs to this job. Version 1's input digest is not portable."""
        same_input = state.get("input") == stamp_v1.digest(*self.stamp.source)
        same_settings = self._matches_resume_settings(state.get("settings"))
        return same_settings and (same_input or state.get("format") == 1)

    def _matches_resume_settings(self, settings: object) -> bool:
        """Whether a resume state of any version has this job's "settings" digest."""
        spellings = self.request.list_spellings()
        return settings == self.request.digest(3).hex() or any(
            settings in (each.digest(2).hex(), *stamp_v1.list_resume_digests(each))
            for each in spellings
        )

    def _judge(self, path: Path) -> Found:
        job = self.job
        if (job.overwrite and job.has_explicit_destination) or outputs.is_empty_file(path):
            return Found.OVERWRITTEN
        if outputs.is_edited(path):
            raise OutputError(
                f"{job.output} was edited after issfd wrote it;"
                " name another output, or replace it with -o and --overwrite"
            )
        stamp = outputs.read_stamp(path)
        footage = outputs.compare_source(path, self.snapshot) if self.snapshot else "other"
        if job.overwrite and (job.named or footage != "other"):
            return Found.OVERWRITTEN
        if stamp is None or footage == "other":
            remedy = "--overwrite replaces it" if job.named else "move it, or name another folder"
            raise OutputError(f"{job.output} exists and was not made from this input; {remedy}")
        same_settings = any(
            map(stamp.answers, [self.request, *self._given_request.list_spellings()])
        )
        frame_count = 0
        if same_settings and job.writes is Kind.FRAMES and not isinstance(stamp, Stamp):
            with closing(open_clip(job.source.origin, job.options.fps)) as clip:
                frame_count = sum(1 for _ in clip.times(*requested_span(clip.info, job.options)))
        integrity, record = outputs.verify_output(path, frame_count)
        # A default name states its range, which a truncated output no longer records.
        if not same_settings and (record or job.has_explicit_destination):
            self._check_coverage(str(job.output), record.time_range if record else None)
        if footage == "grown":
            return Found.GROWN
        if not same_settings:
            return Found.OTHER_SETTINGS
        if integrity is not Integrity.INTACT:
            return Found.INCOMPLETE
        if record:
            weights_changed = record.weights != self.record.weights
        else:  # Version 1 digests the weights with the settings; version 2 has only their path.
            weights_changed = isinstance(stamp, Stamp) and self._are_weights_newer(path)
        return Found.OTHER_WEIGHTS if weights_changed else Found.FINISHED

    def _are_weights_newer(self, output: Path) -> bool:
        """`st_ctime` also shows an older file that was moved or copied to the model's path."""
        statuses = (path.stat() for path in self.runner.weights_files)
        written = output.stat().st_mtime_ns
        return any(max(each.st_mtime_ns, each.st_ctime_ns) > written for each in statuses)

    def _check_resume_state(self, workspace: Workspace) -> None:
        if not workspace.has_segments():
            return
        job, subject = self.job, f"the unfinished job for {self.job.output}"
        if self.snapshot is None or (
            job.has_explicit_destination and workspace.has_other_source(job.source.path, self.stamp)
        ):
            raise OutputError(
                f"{subject} has another input; name another output, or give --overwrite"
            )
        settings, time_range = workspace.read_request()
        if not (self.time_range.is_whole or self._matches_resume_settings(settings)):
            self._check_coverage(subject, time_range)

    def _check_coverage(self, subject: str, existing: TimeRange | None) -> None:
        """Raise unless this job covers `existing`, which is None if it was not recorded."""
        requested = self.time_range
        if requested.contains(existing):
            return
        if requested._replace(end=0).contains(existing) and self._reaches_source_end():
            return
        if existing is None:
            reason = f"may cover more than {requested}"
        else:
            covered = "the whole input" if existing.is_whole else str(existing)
            if not existing.is_whole and existing.frame_period != requested.frame_period:
                covered += " at another --fps"
            reason = f"covers {covered}, which {requested} does not include"
        raise OutputError(f"{subject} {reason}; name another output, or give --overwrite")

    def _reaches_source_end(self) -> bool:
        """The stated duration includes the audio, and the packets correct a low estimate."""
        options = self.job.options
        if self.snapshot is None or options.length is None:
            return False
        with closing(open_clip(self.snapshot.path, options.fps)) as clip:
            if (clip.info.duration or 0) > options.start + options.length:
                return False
            end = requested_span(clip.info, options).end or 0
            return all(time < end for time in clip.times())


def adopt_unsuffixed_output(job: Job, runner: Runner) -> Job:
    """Redirect a range's job to the whole source's default name, if it is finished there.

    That is where releases up to 0.2.0 wrote a range.
    """
    time_range = job.source.get_time_range(job.options)
    if job.has_explicit_destination or job.overwrite or time_range.is_whole:
        return job
    stem, _, suffixes = job.output.name.rpartition(f".{time_range}")
    with suppress(IssfdError):
        candidate = replace(job, destination=job.output.parent / f"{stem}{suffixes}")
        stamp = outputs.read_stamp(candidate.output)
        is_legacy = stamp and not outputs.has_checksum_stamp(stamp)
        if is_legacy and Plan(candidate, runner).examine() is Found.FINISHED:
            return candidate
    return job


def container_of(job: Job) -> Container:
    if job.writes is not Kind.FRAMES:
        return MKV if job.writes is Kind.PIPE else container_for(job.output)
    if job.options.codec not in (None, *FRAMES.video):
        raise SettingsError("a folder of frames is PNG or TIFF; name a video file for this codec")
    return FRAMES


def real_path(name: Path) -> Path:
    """With no links or ".." above it, so that what is checked is what will be written."""
    real = Path(os.path.realpath(name))
    return real if os.path.isdir(real) else Path(os.path.realpath(name.parent), name.name)  # noqa: PTH112


def shares_file(first: Iterable[Path | int], second: Iterable[Path | int]) -> bool:
    """Whether one file is in both, by any link. Items are paths or file descriptors."""
    identities = _identify_files(first)
    return bool(identities) and not identities.isdisjoint(_identify_files(second))


def _identify_files(files: Iterable[Path | int]) -> set[tuple[int, int]]:
    identities = set()
    for file in files:
        with suppress(OSError):
            status = os.stat(file)  # noqa: PTH116 (it also takes a descriptor)
            identities.add((status.st_dev, status.st_ino))
    return identities


def is_taken(name: Path, inputs: Iterable[Path | int], frames: bool = False) -> bool:
    """Whether an output's name holds anything. Raises if it could never be replaced."""
    with writing(name):
        path = real_path(name)
        if not os.path.lexists(path):
            return False
        contents = list(path.iterdir()) if frames and path.is_dir() else []
        if shares_file([path, *contents], inputs):
            raise OutputError(f"{name} is the input, which is never overwritten")
        if not (path.is_dir() if frames else path.is_file()):
            raise OutputError(f"{name} exists and is not a {'folder' if frames else 'file'}")
        return not frames or bool(contents)
