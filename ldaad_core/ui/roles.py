"""The form that sets a dataset's kind and column roles, prefilled with the inferred roles."""

from dataclasses import replace
from functools import lru_cache
from typing import NoReturn

import streamlit as st

from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.tables.cells import is_number
from ldaad_core.tables.roles.labelled import Roles, extract_labelled_data, guess_roles
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles, is_series_table
from ldaad_core.tables.roles.series_data import extract_series
from ldaad_core.tables.table import Table
from ldaad_core.ui import layout, text
from ldaad_core.ui.probability_columns import select_probability_columns
from ldaad_core.ui.services import get_workspace
from ldaad_core.ui.value_options import render_value_options
from ldaad_core.workspace.records import Dataset

KIND_LABELS = {"labels": "Find wrong labels", "alarms": "Silence false alarms"}
MAX_LISTED_NAMES = 14

# Guessing reads whole columns, and every change to a widget would repeat it.
_guess_roles = lru_cache(maxsize=4)(guess_roles)
_guess_series_roles = lru_cache(maxsize=4)(guess_series_roles)


def render_roles_form(dataset: Dataset, table: Table, is_locked: bool) -> None:
    # The key includes the read options, because they determine the columns and the guesses.
    options = get_workspace().datasets.list_uploads(dataset.id)[0].options
    key = f"{dataset.id}_{options}_{table.frame.shape[1]}"
    kind = st.segmented_control(
        "What is it for?",
        KIND_LABELS,
        default=dataset.job or ("alarms" if is_series_table(table) else "labels"),
        format_func=KIND_LABELS.__getitem__,
        required=True,
        disabled=is_locked,
        key=f"job_{key}",
        width="stretch",
    )
    stored_roles = dataset.roles if kind == dataset.job else None
    try:
        if kind == "labels":
            _render_table_roles(
                dataset, table, Roles(**stored_roles) if stored_roles else None, is_locked, key
            )
        else:
            _render_series_roles(
                dataset,
                table,
                SeriesRoles(**stored_roles) if stored_roles else None,
                is_locked,
                key,
            )
    except InputError as error:
        text.render_notice(str(error), "error")
    if is_locked:
        st.caption("People have worked on this data, so what their work rests on is fixed.")


def _render_table_roles(
    dataset: Dataset, table: Table, stored_roles: Roles | None, is_locked: bool, key: str
) -> None:
    columns, defaults = list(table.frame), stored_roles or _guess_roles(table)
    with st.container(horizontal=True):
        label = st.selectbox(
            "Label", columns, columns.index(defaults.label), key=f"label_{key}", disabled=is_locked
        )
        other_columns = [name for name in columns if name != label]
        if label != defaults.label:
            defaults = _guess_roles(table, label)
        time = _select_optional_column(
            "Time",
            other_columns,
            defaults.time,
            f"{label}_{key}",
            help="Where labels cover periods, each row is judged with its neighbours in time, "
            "and wrong labels are found as whole events. Clear it for independent rows.",
        )
        group = _select_optional_column(
            "Device",
            [name for name in other_columns if name != time],
            defaults.group,
            f"{label}_{key}",
            help="The machine, host or recording that a row comes from. With a time, each device "
            "is compared with its own normal behaviour. Its rows cannot vouch for each other.",
        )
    is_unchanged = (time, group) == (defaults.time, defaults.group)
    guess = (
        defaults if is_unchanged else _guess_roles(table, label, (), group or False, time or False)
    )
    unassigned_columns = [name for name in other_columns if name not in (time, group)]
    probabilities = select_probability_columns(
        table, label, unassigned_columns, defaults.probabilities, f"{label}_{key}"
    )
    unassigned_columns = [name for name in unassigned_columns if name not in probabilities]
    ignored = st.multiselect(
        "Ignored",
        unassigned_columns,
        [
            name
            for name in unassigned_columns
            if name not in (*guess.features, *guess.probabilities)
        ],
        placeholder="None",
        key=f"ignored_{label}_{time}_{group}_{list(probabilities)}_{key}",
    )
    features = tuple(name for name in unassigned_columns if name not in ignored)
    reasons = {name: guess.reasons.get(name, "you chose to ignore it") for name in ignored}
    roles = Roles(label, features, time, group, reasons, probabilities)
    data = extract_labelled_data(table, roles)
    class_labels = [f"{name} ({size:,})" for name, size in data.y.value_counts().items()]
    text.render_caption(
        f"Features: {_format_name_list(list(data.X))}\nClasses: {_format_name_list(class_labels)}"
    )
    if st.button("Confirm and continue", type="primary", icon=":material/arrow_forward:"):
        _request_confirmation(dataset, roles)
    text.render_notices(data.notes)


def _render_series_roles(
    dataset: Dataset, table: Table, stored_roles: SeriesRoles | None, is_locked: bool, key: str
) -> None:
    columns, defaults = list(table.frame), stored_roles or _guess_series_roles(table)
    with st.container(horizontal=True):
        time = _select_optional_column(
            "Time", columns, defaults.time, f"series_{key}", is_locked, "Row numbers"
        )
        other_columns = [name for name in columns if name != time]
        incidents = _select_optional_column(
            "Known incidents",
            other_columns,
            defaults.incidents,
            f"{time}_{key}",
            is_locked,
            help="A column of 0 and 1 that says where real incidents were.",
        )
        state = _select_optional_column(
            "State column",
            [name for name in other_columns if name != incidents],
            defaults.state,
            f"{time}_{incidents}_{key}",
            is_locked,
            help="A column such as on or off, product or mode. It is context for the other "
            "columns, and not a channel.",
        )
    names = st.multiselect(
        "Names of series",
        other_columns,
        [name for name in defaults.names if name in other_columns],
        placeholder="None",
        help="For a file in long form: the columns that say which series a row belongs to.",
        disabled=is_locked,
        key=f"names_{time}_{key}",
    )
    clock = defaults.clock if time == defaults.time else None
    unassigned_columns = [
        name for name in other_columns if name not in (incidents, state, clock, *names)
    ]
    default_channels = list(defaults.channels)
    if defaults.state and is_number(table.frame[defaults.state]):
        default_channels.append(defaults.state)  # It is a channel once it is not the state.
    ignored = st.multiselect(
        "Ignored",
        unassigned_columns,
        [name for name in unassigned_columns if name not in default_channels],
        placeholder="None",
        disabled=is_locked,
        key=f"not_channels_{time}_{incidents}_{state}_{names}_{key}",
    )
    channels = tuple(name for name in unassigned_columns if name not in ignored)
    is_split = (bool(names) or len(channels) > 1) and st.toggle(
        "Separate series, each with its own model",
        defaults.split,
        disabled=is_locked,
        key=f"split_{key}",
    )
    roles = replace(
        defaults,
        time=time,
        clock=clock,
        channels=channels,
        incidents=incidents,
        names=tuple(names),
        split=is_split,
        state=state,
    )
    if state != defaults.state:
        reasons = {
            name: reason
            for name, reason in roles.reasons.items()
            if name not in (state, defaults.state)
        }
        roles = replace(roles, reasons=reasons)
    roles = render_value_options(table, roles, is_locked, key)
    all_series = extract_series(table, roles)
    listed_names = (
        [series.name for series in all_series] if len(all_series) > 1 else list(all_series[0].frame)
    )
    text.render_caption(
        f"{'Series' if len(all_series) > 1 else 'Channels'}: {_format_name_list(listed_names)}"
    )
    if st.button("Confirm and continue", type="primary", icon=":material/arrow_forward:"):
        if is_locked:
            layout.switch_page("alarms", dataset)
        _request_confirmation(dataset, roles)
    exclusion_notes = [
        f"Left out {name!r}: {defaults.reasons[name]}." for name in ignored if name in roles.reasons
    ]
    text.render_notices([*all_series[0].notes, *exclusion_notes])


def _request_confirmation(dataset: Dataset, roles: Roles | SeriesRoles) -> None:
    is_redefinition = datasets.requires_redefinition(dataset, roles)
    if is_redefinition and get_workspace().datasets.has_runs(dataset.id):
        _confirm_run_deletion(dataset, roles)
    else:
        _save_roles(dataset, roles)


@st.dialog("Start again with these roles?")
def _confirm_run_deletion(dataset: Dataset, roles: Roles | SeriesRoles) -> None:
    text.render_notice(
        f"The runs and models of “{dataset.name}” were made with other roles, and will be deleted. "
        "To keep them, upload the file again as a second dataset.",
        "warning",
    )
    with st.container(horizontal=True):
        if st.button("Delete them and continue", type="primary"):
            _save_roles(dataset, roles)
        if st.button("Cancel"):
            st.rerun()


def _save_roles(dataset: Dataset, roles: Roles | SeriesRoles) -> NoReturn:
    if isinstance(roles, Roles):
        layout.switch_page("clean", datasets.confirm_table(get_workspace(), dataset, roles))
    layout.switch_page("alarms", datasets.confirm_series(get_workspace(), dataset, roles))


def _select_optional_column(
    title: str,
    columns: list[str],
    default: str | None,
    key: str,
    is_locked: bool = False,
    placeholder: str = "None",
    help: str | None = None,
) -> str | None:
    """Streamlit can only clear a box whose `index` is None, so `default` is set through the key."""
    key = f"{title}_{key}"
    st.session_state.setdefault(key, default if default in columns else None)
    return st.selectbox(
        title, columns, None, placeholder=placeholder, key=key, disabled=is_locked, help=help
    )


def _format_name_list(names: list[str]) -> str:
    suffix = f" and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + suffix
