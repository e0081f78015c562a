"""Text that is safe to show."""

from issfd_cli.errors import IssfdError


def printable(text: object) -> str:
    """File names and tags may hold escape codes, line breaks and bytes that are not UTF-8."""
    return "".join(
        char if char.isprintable() or char in "\u00a0\u202f\u3000" else ascii(char)[1:-1]
        for char in str(text)
    )


def explain(error: BaseException) -> str:
    if isinstance(error, IssfdError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}"
