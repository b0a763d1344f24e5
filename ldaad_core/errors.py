"""Errors that a user can act on. Their messages are displayed verbatim, as plain text."""

from collections.abc import Sequence


class LdaadError(Exception):
    """The base class. A message states the cause and the remedy."""


class InputError(LdaadError, ValueError):
    """The data or an option is invalid."""


class AmbiguousInput(InputError):
    """The file has several valid interpretations; set `option` to one of `choices`."""

    def __init__(self, message: str, option: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)


class UnknownDevices(InputError):
    """Tickets name devices that no reading has. The caller may offer to skip those tickets."""


class StorageError(LdaadError):
    """The workspace could not be read or written."""


class Cancelled(LdaadError):
    """Raised by a progress callback to stop its caller."""
