"""The Data page's overrides for a series' counters, sentinel values and range marks."""

import math
from dataclasses import replace

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.tables.roles.range_marks import guess_detection_limits
from ldaad_core.tables.roles.series import SeriesRoles
from ldaad_core.tables.table import Table


def render_value_options(
    table: Table, roles: SeriesRoles, is_locked: bool, key: str
) -> SeriesRoles:
    """Return `roles`, which has the defaults, with the values of the form."""
    counters = sentinel_text = None
    with st.expander("Counters and special values"):
        if not st.toggle(
            "Guess counters",
            roles.counters is None,
            help="A counter only rises or resets, and is scored as its rate. The Alarms page "
            "lists the guesses.",
            disabled=is_locked,
            key=f"guess_counters_{key}",
        ):
            counters = st.multiselect(
                "Counters",
                roles.channels,
                [name for name in roles.counters or () if name in roles.channels],
                placeholder="None",
                disabled=is_locked,
                key=f"counters_{roles.channels}_{key}",
            )
        if not st.toggle(
            "Guess sentinel values",
            roles.sentinels is None,
            help="A sentinel value, such as -9999, stands for a missing reading.",
            disabled=is_locked,
            key=f"guess_sentinels_{key}",
        ):
            sentinel_text = st.text_input(
                "Sentinel values, separated by spaces",
                " ".join(f"{value:.15g}" for value in roles.sentinels or ()),
                placeholder="None",
                disabled=is_locked,
                key=f"sentinels_{key}",
            )
        range_marks = st.toggle(
            "Alarm on range marks",
            roles.range_marks,
            help="Cells such as OVERLOAD or >100. Otherwise they are gaps.",
            disabled=is_locked,
            key=f"range_marks_{key}",
        )
    if range_marks != roles.range_marks:
        limits = guess_detection_limits(table, roles.channels, roles.names) if range_marks else {}
        roles = replace(roles, range_marks=range_marks, detection_limits=limits)
    sentinels = None if sentinel_text is None else _parse_sentinels(sentinel_text)
    return replace(roles, counters=counters, sentinels=sentinels)


def _parse_sentinels(text: str) -> list[float]:
    message = f"The sentinel values {text!r} are not numbers. Write them as in -9999 -99.9."
    try:
        values = [float(word) for word in text.split()]
    except ValueError as error:
        raise InputError(message) from error
    if not all(map(math.isfinite, values)):
        raise InputError(message)
    return values
