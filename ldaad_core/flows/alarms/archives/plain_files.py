"""Matches a saved model to a plain file of one series, such as one with `timestamp` and `value`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import ModelArchive
from ldaad_core.tables.inference.column_names import normalize_name
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.options import ReadConventions
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.tables.table import Table

# The only column name that can stand for another channel: any other may be another quantity.
GENERIC_CHANNEL_NAME = "value"


@dataclass(frozen=True)
class ChannelAlias:
    """The file's `column` holds the model's `channel`."""

    column: str
    channel: str

    def extend_conventions(self, conventions: ReadConventions) -> ReadConventions:
        """Return `conventions` with the channel's unit and decimal mark for `column` too."""
        return _copy_column_settings(conventions, self.channel, self.column)

    def rename_column(self, table: Table) -> Table:
        names = {self.column: self.channel}
        renamed = replace(
            table, cells=table.cells.rename(columns=names), frame=table.frame.rename(columns=names)
        )
        return _copy_column_settings(renamed, self.column, self.channel)


@dataclass(frozen=True)
class PlainFileMatch:
    """`archive` has only the model of the series `name`, and roles without a name column."""

    name: str
    archive: ModelArchive
    alias: ChannelAlias | None = None


def match_plain_file(
    archive: ModelArchive,
    table: Table,
    time: str | None,
    ignore: Sequence[str],
    names: Sequence[str],
) -> PlainFileMatch | None:
    """Return None if `table` has the archive's own columns, or is no plain file for its model.

    Parameters
    ----------
    time, ignore : as in `guess_series_roles`.
    names : the selected series, which choose among the models of a fleet.
    """
    roles = archive.roles
    if roles is None or all(name in table.frame for name in (*roles.names, *roles.channels)):
        return None
    guessed = guess_series_roles(table, time, ignore)
    if guessed.names or (roles.names and not roles.split):
        return None
    candidates = [name for name in archive.models if not (names and roles.split) or name in names]
    if len(candidates) != 1:
        if roles.names or len(guessed.channels) == 1:
            raise InputError(
                "The file does not say which series it holds. Name one of "
                f"{format_names(archive.models, 30)} with --series."
            )
        return None
    [name] = candidates
    channels = (name,) if roles.split and not roles.names else roles.channels
    single_archive = replace(
        archive,
        models={name: archive.models[name]},
        is_single_series=True,
        roles=replace(roles, names=(), split=False, channels=channels),
    )
    if all(channel in table.frame for channel in channels):
        return PlainFileMatch(name, single_archive)
    if len(channels) == 1 and [*map(normalize_name, guessed.channels)] == [GENERIC_CHANNEL_NAME]:
        return PlainFileMatch(name, single_archive, ChannelAlias(guessed.channels[0], channels[0]))
    return None


def _copy_column_settings[Record: (Table, ReadConventions)](
    record: Record, source: str, target: str
) -> Record:
    def copy_entry[Value](mapping: Mapping[str, Value]) -> dict[str, Value]:
        return {**mapping, target: mapping[source]} if source in mapping else {**mapping}

    return replace(
        record,
        decimal_marks=copy_entry(record.decimal_marks),
        units=copy_entry(record.units),
        scales=copy_entry(record.scales),
    )
