"""Saying where a refusal arose."""

from collections.abc import Iterator
from contextlib import contextmanager

from met_gui.errors import MetError


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put ``place``, such as a file or "joint 'elbow'", before the message of any MetError from the block."""
    try:
        yield
    except MetError as error:
        raise MetError(f"{place}: {error}") from error.__cause__
