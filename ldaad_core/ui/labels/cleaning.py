"""The Clean page's controls: a run's options, and the thresholds on its result."""

import streamlit as st

from ldaad_core.flows.review.cleaning_result import CleaningResult
from ldaad_core.flows.review.context import ReviewContext
from ldaad_core.flows.review.dataset import ReviewDataset
from ldaad_core.flows.review.run_records import CleaningOptions
from ldaad_core.flows.serialization import decode_record
from ldaad_core.tables.messages import format_count
from ldaad_core.ui import text
from ldaad_core.ui.services import get_workspace
from ldaad_core.workspace.records import Dataset, Run

POLL_SECONDS = 5
METHODS = {"calibrated": "Calibrated (recommended)", "paper": "As published"}
DETECTORS = {"isolation_forest": "Isolation forest", "lof": "Local outlier factor"}
CLASSIFIERS = {"forest": "Random forest", "gru": "GRU"}
THRESHOLDS = {
    "calibrated": {
        "relabel_above": ("Relabel above", "The confidence that a proposal needs."),
        "drop_above": (
            "Drop above",
            "A row that is not relabelled is dropped if its label is this likely to be wrong.",
        ),
        "anomaly_above": (
            "Lose an anomaly above",
            "The stricter bar for dropping an anomaly or making it normal.",
        ),
    },
    "paper": {
        "th_r": ("High risk (th_r)", "The share of votes that a high-risk row's new label needs."),
        "th_g": ("Low risk (th_g)", "The share of votes that a low-risk row's label needs."),
    },
}


def render_run_options(
    dataset: ReviewDataset, previous_run: Run | None
) -> tuple[CleaningOptions, int]:
    """Return the options and the seed. The widgets start at the options of `previous_run`."""
    previous = decode_record(previous_run.options if previous_run else {}, CleaningOptions)
    classes = dataset.classes
    # The paper's method counts the votes of its own classifiers, so it takes no probabilities.
    is_method_fixed = bool(dataset.roles.probabilities)
    with st.popover("Advanced", icon=":material/tune:"):
        normal_class = st.selectbox(
            "Normal class",
            [None, *classes],
            [None, *classes].index(previous.normal_class),
            lambda name: "(guess it)" if name is None else name,
            help="Every other class is an anomaly, and is only lost on strong evidence.",
        )
        method = None if is_method_fixed else _render_choice("Method", METHODS, previous.method)
        options = CleaningOptions(normal_class, method)
        if options.method == "paper":
            options = CleaningOptions(
                normal_class,
                options.method,
                detector=_render_choice("Detector", DETECTORS, previous.detector),
                classifier=_render_choice("Classifier", CLASSIFIERS, previous.classifier),
                n_folds=st.number_input("Folds (K)", 2, 50, previous.n_folds or 10),
                n_repeats=st.number_input("Repeats (M)", 1, 50, previous.n_repeats or 5),
            )
        return options, st.number_input("Seed", 0, 2**31 - 1, 0)


def _render_choice(title: str, labels: dict[str, str], default: str | None) -> str:
    index = list(labels).index(default) if default else 0
    return st.radio(title, list(labels), index, labels.__getitem__, horizontal=True)


@st.fragment(run_every=POLL_SECONDS)
def rerun_on_change(dataset: Dataset, run: Run | None) -> None:
    """Rerun the page once `run` is not the latest, or `dataset` has other roles or is deleted."""
    latest_run = get_workspace().runs.find_latest(dataset.id, "clean")
    roles = [
        record.roles
        for record in get_workspace().datasets.list_datasets()
        if record.id == dataset.id
    ]
    if (latest_run and latest_run.id) != (run and run.id) or roles != [dataset.roles]:
        st.rerun()


def warn_of_changed_features(dataset: ReviewDataset, result: CleaningResult) -> None:
    if result.run.created < dataset.modified:
        latest_run = get_workspace().runs.find_latest(dataset.id, "clean")
        advice = (
            "It is being checked, and its suspects will join the queue."
            if latest_run and latest_run.is_unfinished
            else "Run again on the Clean page to check it."
        )
        text.render_notice(f"Data has been appended since this run. {advice}", "warning")
    summary, roles = result.summary, dataset.roles
    # A run that stored neither column may predate these fields, so its columns are unknown.
    stored_columns = (summary.group, summary.time)
    if summary.features != list(roles.features):
        changed = "features"
    elif summary.probabilities != roles.probabilities:
        changed = "probability columns"
    elif any(stored_columns) and stored_columns != (roles.group, roles.time):
        changed = "device and time columns"
    else:
        return
    text.render_notice(
        f"The {changed} have changed since this run. Run again on the Clean page to use them.",
        "warning",
    )


def describe_inputs(dataset: ReviewDataset, result: CleaningResult | None) -> str:
    """One line with the table's size and the roles that a run uses."""
    roles, data = dataset.roles, dataset.data
    parts = [
        format_count(dataset.row_count, "row"),
        format_count(data.X.shape[1], "feature"),
        format_count(len(dataset.classes), "class", "classes"),
        roles.group and f"device: {roles.group}",
        roles.time and f"time: {roles.time}",
        "your model's probabilities" if roles.probabilities else None,
        f"normal class: {dataset.classes[result.normal_code]}" if result else None,
    ]
    return " · ".join(filter(None, parts))


def render_event_count(result: CleaningResult) -> None:
    if result.summary.time:
        st.metric(
            "Suspect events",
            f"{result.events.max(initial=0):,}",
            help="Runs of consecutive suspect rows of one device. Each is reviewed as a whole.",
            border=True,
        )


def render_threshold_sliders(context: ReviewContext, result: CleaningResult) -> None:
    selection = context.load_selection(result)

    def save_threshold(name: str, key: str) -> None:
        context.save_thresholds(result, **{name: st.session_state[key] / 100})

    with st.container(horizontal=True, gap="medium"):
        for name, (title, description) in THRESHOLDS[selection.method].items():
            key = f"{name}_{result.run.id}"
            st.session_state[key] = round(100 * getattr(selection, name))
            st.slider(
                title,
                0,
                100,
                format="%d%%",
                help=description,
                key=key,
                on_change=save_threshold,
                args=(name, key),
            )
