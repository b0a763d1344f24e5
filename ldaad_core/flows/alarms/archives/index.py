"""The schema of `series.json`: where each series' model is, and how its data was read."""

import math
from collections.abc import Container, Mapping
from typing import Annotated, Literal

import msgspec

from ldaad_core.errors import InputError
from ldaad_core.tables.options import ReadConventions, ReadOptions
from ldaad_core.tables.roles.series import SeriesRoles

INDEX_NAME = "series.json"
# The minimum and the maximum of each channel.
type ChannelRanges = dict[str, tuple[float, float]]
type InheritedOptions = dict[Literal["time_zone", "date_order", "decimal"], str | None]
_Subdirectory = Annotated[str, msgspec.Meta(pattern=r"\A([0-9]{1,9}/)?\Z")]
# The keys that every index has had since its section was added. A default for a deleted key would
# change how files are read. Do not list later fields: older archives lack them.
_REQUIRED_FIELDS = {
    "roles": ("time", "channels", "incidents", "names", "split", "reasons", "clock"),
    "conventions": (
        *("decimal", "date_order", "time_zone", "separator", "decimal_marks", "units", "scales"),
        *("text_columns", "naive_time_columns", "has_utc_offsets"),
    ),
}


class ArchiveIndex(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The content of `series.json`. The field names are stored keys.

    Attributes
    ----------
    series : each series' subdirectory, such as "1/"; "" for the model of a single series.
    reading : the read options that release 0.1.0 stored instead of `conventions`.
    conventions, ranges : those of the training file; None if that file is not known.
    """

    series: Annotated[dict[str, _Subdirectory], msgspec.Meta(min_length=1)]
    roles: SeriesRoles
    reading: InheritedOptions
    conventions: ReadConventions | None = None
    ranges: dict[str, ChannelRanges] | None = None

    @property
    def is_single_series(self) -> bool:
        return "" in self.series.values()


def encode_index(index: ArchiveIndex) -> bytes:
    return msgspec.json.format(msgspec.json.encode(index), indent=1)


def decode_index(content: bytes, location: object) -> ArchiveIndex:
    """Validate `content`. `location` names the archive in the error message."""
    try:
        document = msgspec.json.decode(content)
        index = msgspec.convert(document, ArchiveIndex)
        _require_fields(document, "roles")
        _validate_index(index)
        if index.conventions:
            _require_fields(document, "conventions")
            _validate_conventions(index.conventions)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{INDEX_NAME} in {location} is invalid: {str(error).rstrip('.')}. "
            "Undo the edit, or save or download the model again."
        ) from error
    return index


def _require_fields(document: Mapping[str, Container[str]], key: str) -> None:
    if missing := [name for name in _REQUIRED_FIELDS[key] if name not in document[key]]:
        raise ValueError(f"Object missing required field `{missing[0]}` - at `$.{key}`")


def _validate_index(index: ArchiveIndex) -> None:
    subdirectories, channels = list(index.series.values()), index.roles.channels
    if len(set(subdirectories)) < len(subdirectories) or (
        index.is_single_series and len(subdirectories) > 1
    ):
        raise ValueError("Each series requires its own subdirectory - at `$.series`")
    if not channels or len(set(channels)) < len(channels):
        raise ValueError("Expected one or more distinct columns - at `$.roles.channels`")
    if (index.conventions is None) != (index.ranges is None):
        raise ValueError("`conventions` and `ranges` require each other")
    ReadOptions(**msgspec.to_builtins(index.reading))


def _validate_conventions(conventions: ReadConventions) -> None:
    names = ("decimal", "date_order", "time_zone")
    values = [(name, getattr(conventions, name)) for name in names]
    values += [("decimal", mark) for mark in conventions.decimal_marks.values()]
    values.append(("time_zone", conventions.local_time_zone))
    for name, value in values:
        if getattr(ReadOptions(**{name: value}), name) != value:
            raise ValueError(f"Invalid {name} {value!r} - at `$.conventions`")
    if not all(0 < scale < math.inf for scale in conventions.scales.values()):
        raise ValueError("Expected numbers above 0 - at `$.conventions.scales`")
