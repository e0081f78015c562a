"""What a job tells its user beside the result."""

from enum import StrEnum
from typing import Self


class NoticeKind(StrEnum):
    CONVERTED = "converted"  # Something is kept in another form.
    RESUMED = "resumed"  # Work of an earlier run is used.
    UNCHANGED = "unchanged"  # The picture needed nothing.
    REDONE = "redone"  # Work of an earlier run no longer holds.
    DROPPED = "dropped"  # Something in the source is not in the output, or is not enhanced.
    DAMAGED = "damaged"  # Something is wrong with the source.


class Notice(str):
    """One line of text, with a `kind`."""

    kind: NoticeKind

    def __new__(cls, text: str, kind: NoticeKind = NoticeKind.DAMAGED) -> Self:
        notice = super().__new__(cls, text)
        notice.kind = kind
        return notice

    @property
    def is_warning(self) -> bool:
        return self.kind not in (NoticeKind.CONVERTED, NoticeKind.RESUMED, NoticeKind.UNCHANGED)


def converted(what: str) -> Notice:
    return Notice(f"converted: {what}", NoticeKind.CONVERTED)


def dropped(what: str) -> Notice:
    return Notice(f"dropped: {what}", NoticeKind.DROPPED)
