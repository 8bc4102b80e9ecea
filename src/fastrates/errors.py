"""The errors that reach a user as a message, with no traceback."""

import errno

_NO_SPACE = "; free some space and run it again"
_READ_ONLY = "; change its permissions, or work in a copy (`--config output=DIR` chooses another output)"
_ADVICE = {
    errno.ENOSPC: _NO_SPACE,
    errno.EDQUOT: _NO_SPACE,
    errno.EACCES: _READ_ONLY,
    errno.EROFS: _READ_ONLY,
}


def with_advice(error: Exception) -> str:
    """The error's message and, if a disk is full or a folder read-only, what to do about it."""
    return f"{error}{_ADVICE.get(getattr(error, 'errno', 0), '')}"


class Refusal(Exception):
    """Something that the user can put right. The message says what, and how."""


class StudyError(Refusal):
    """A mistake in a study file."""


class NewerFormat(Refusal):
    """Results that a later release wrote."""


class DamagedResults(Refusal):
    """A dataset with missing or changed files. Zarr alone would read a lost chunk as NaN."""


class ForeignFile(Refusal):
    """Files that stand where fastrates would write, and that it did not write itself. It takes their list."""

    def __str__(self) -> str:
        files = self.args[0]
        named = ", ".join(map(str, files[:8])) + f" and {len(files) - 8} more" * (len(files) > 8)
        return (
            f"this would replace {named}, which fastrates did not write or which changed since; "
            "move what you want to keep and delete the rest, or choose another output or study name"
        )


class CodeError(ValueError):
    """Stands for an exception that the user's code raised in its own process. The text names its type."""


def described(error: BaseException) -> str:
    """An exception as the last line of its traceback shows it, such as `KeyError: 'k'`."""
    return str(error) if isinstance(error, CodeError) else f"{type(error).__name__}: {error}"
