"""Selects the column roles for `ldaad detect` from its flags, a saved model and the guesses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.archives.archive import ModelArchive
from ldaad_core.flows.alarms.runs.inputs import decode_model_metadata
from ldaad_core.tables.messages import format_names
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles
from ldaad_core.tables.table import Table


@dataclass(frozen=True)
class RoleOverrides:
    """The roles that flags set. None means the model's role or, without a model, the guess."""

    time: str | None
    ignore: Sequence[str]
    split: bool | None
    state: str | Literal[False] | None
    counters: list[str] | None
    sentinels: list[float] | None
    range_marks: Literal[False] | None


def select_roles(
    table: Table, overrides: RoleOverrides, archive: ModelArchive | None
) -> SeriesRoles:
    """Return the roles stored in `archive`, or guess them if there are none."""
    if archive is None:
        roles = _guess_roles(table, overrides)
        if unknown := [name for name in overrides.counters or () if name not in roles.channels]:
            raise InputError(
                f"--counter names {format_names(unknown)}, but the channels are "
                f"{format_names(roles.channels)}."
            )
        return replace(roles, counters=overrides.counters, sentinels=overrides.sentinels)
    if archive.roles:
        roles = _adapt_stored_roles(table, overrides, archive.roles)
    else:
        roles = _guess_model_roles(table, overrides, archive)
    _require_same_roles(overrides, roles)
    return roles


def _guess_roles(table: Table, overrides: RoleOverrides) -> SeriesRoles:
    return guess_series_roles(
        table,
        overrides.time,
        overrides.ignore,
        overrides.split,
        overrides.state,
        range_marks=overrides.range_marks is None,
    )


def _guess_model_roles(
    table: Table, overrides: RoleOverrides, archive: ModelArchive
) -> SeriesRoles:
    """Guess the roles for a model from `UnifiedVAE.save`, which stores only its state column."""
    metadata = decode_model_metadata(archive.models[""])
    state = None if metadata is None or metadata.state is None else str(metadata.state)
    if metadata and metadata.series is None:  # Only the current detector for series reads them.
        overrides = replace(overrides, range_marks=False)
    _require_state_column(table, state)
    return _guess_roles(table, replace(overrides, state=state or False))


def _adapt_stored_roles(table: Table, overrides: RoleOverrides, roles: SeriesRoles) -> SeriesRoles:
    time = overrides.time
    if roles.time in table.frame and not roles.clock:
        time = time or roles.time
    _require_state_column(table, roles.state)
    guessed = _guess_roles(table, replace(overrides, time=time, state=roles.state or False))
    if ignored := [name for name in roles.channels if name in overrides.ignore]:
        raise InputError(
            f"The model needs the channels {format_names(ignored)}. Do not ignore them."
        )
    if missing := [name for name in roles.channels if name not in table.frame]:
        raise InputError(
            f"The file lacks the channels {format_names(missing)}, which the model learned. Name "
            "its columns as before, or train a new model by leaving out --model."
        )
    if not roles.names and guessed.names:
        roles = replace(roles, names=guessed.names, split=guessed.split)
    if roles.time is not None or time is not None:
        roles = replace(roles, time=guessed.time, clock=guessed.clock)
    # The other roles decide what a value means, so they are those of the training file.
    return replace(roles, incidents=guessed.incidents, reasons={})


def _require_state_column(table: Table, state: str | None) -> None:
    if state is not None and state not in table.frame:
        raise InputError(
            f"The file lacks the state column {state!r}, which the model learned. Name its "
            "columns as before, or train a new model by leaving out --model."
        )


def _require_same_roles(overrides: RoleOverrides, roles: SeriesRoles) -> None:
    pairs = {
        "state column": (overrides.state, roles.state or False),
        "counters": (overrides.counters, roles.counters),
        "sentinel values": (overrides.sentinels, roles.sentinels),
        "range marks": (overrides.range_marks, roles.range_marks),
    }
    for role, (requested, stored) in pairs.items():
        if requested is not None and requested != stored:
            raise InputError(
                f"A saved model keeps the setting for the {role} that it was trained with. Leave "
                "out that flag, or train a new model by leaving out --model."
            )
