"""Selects the rows to train on from the typed `start` and `end` of `TrainOptions`."""

import pandas as pd

from ldaad_core.errors import InputError
from ldaad_core.flows.alarms.runs.schema import TrainOptions
from ldaad_core.flows.alarms.time_axis import TimeAxis
from ldaad_core.flows.alarms.uploads.sources import read_sources
from ldaad_core.series.options import choose_window, select_training_spans
from ldaad_core.series.preprocessing.timeline import Timeline
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace


def select_training_rows(index: pd.Index, options: TrainOptions) -> slice:
    time_axis = TimeAxis.from_index(index)
    times, parse_time = time_axis.to_integers(index), time_axis.parse_time
    first = times.searchsorted(parse_time(options.start)) if options.start else 0
    stop = times.searchsorted(parse_time(options.end), "right") if options.end else len(times)
    return slice(int(first), int(stop))


def validate_training_options(
    workspace: Workspace, dataset: Dataset, options: TrainOptions
) -> None:
    """Raise InputError if the range or the window leaves no series of `options.fit` trainable."""
    if not (options.start or options.end or options.model.window):
        return
    all_series, errors = read_sources(workspace, dataset).series, []
    for name in options.fit or all_series:
        try:
            _validate_series(all_series[name].frame, options)
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]


def _validate_series(frame: pd.DataFrame, options: TrainOptions) -> None:
    history = frame.iloc[select_training_rows(frame.index, options)]
    if history.empty:
        raise InputError(
            f"No rows lie from {options.start or 'the start'} until {options.end or 'the end'}. "
            f"The series runs from {frame.index[0]} to {frame.index[-1]}."
        )
    timeline = Timeline(history)
    choose_window(options.model.window, timeline, select_training_spans(timeline))
