"""Failures that have a sentence for the user, and the exit codes that go with them."""

DONE = 0
FAILED = 1
BAD_INPUT = 2
CANCELLED = 130


class LongtakeError(Exception):
    """A failure whose message names its cause."""

    exit_code = FAILED


class InputError(LongtakeError):
    """The footage, the settings or the output folder cannot be used."""

    exit_code = BAD_INPUT
