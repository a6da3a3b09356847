"""The errors that a user is shown as a one-line message instead of a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class DoorvaultError(Exception):
    """A fault that the user can mend. The message is one line, and names the cause."""


class Unusable(DoorvaultError):
    """A sample, or a set of them, is too poor to use. The message tells the person what to do differently."""


class NotLive(Unusable):
    """What the camera saw was judged to be a picture of a face."""


class NotFound(DoorvaultError):
    """No person or event has the ID that was given."""


class Conflict(DoorvaultError):
    """A change was refused because someone else had changed the same thing."""


@contextmanager
def shown_to_user(kind: type[Exception]) -> Iterator[None]:
    """Turns an error of this kind, whose message is fit to be shown, into a DoorvaultError."""
    try:
        yield
    except kind as error:
        raise DoorvaultError(str(error)) from None


@contextmanager
def explaining_os_errors(lead: str) -> Iterator[None]:
    """Turns an OSError into a DoorvaultError that reads "LEAD: CAUSE"."""
    try:
        yield
    except OSError as error:
        raise DoorvaultError(f"{lead}: {error.strerror}") from None


def whereabouts(error: BaseException) -> str:
    """An unforeseen error's type and place. Its message is left out, since it might quote a name or an image."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno}"
