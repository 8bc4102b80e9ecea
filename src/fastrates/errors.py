"""The errors that reach a user as a message, with no traceback."""


class Refusal(Exception):
    """Something that the user can put right. The message says what, and how."""


class StudyError(Refusal):
    """A mistake in a study file."""


class NewerFormat(Refusal):
    """Results that a later release wrote."""


class DamagedResults(Refusal):
    """A dataset with missing or changed files. Zarr alone would read a lost chunk as NaN."""
