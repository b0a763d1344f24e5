"""The changes that one action makes to a series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ldaad_core.flows.alarms.history import SeriesHistory
from ldaad_core.flows.alarms.runs.schema import TRAIN_KIND, decode_training_run
from ldaad_core.workspace.records import Mark, SeriesAction, SettingValue


@dataclass(frozen=True)
class ChangeSet:
    """`setting` is a (key, value) pair; `origin` is the training run whose model is to be used."""

    entries: Sequence[Mark] = ()
    setting: tuple[str, SettingValue] | None = None
    origin: int | None = None

    def __bool__(self) -> bool:
        return bool(self.entries or self.setting or self.origin)


def get_setting(series: SeriesHistory, key: str) -> SettingValue:
    value: SettingValue = series.workspace.settings.get(series.dataset_id, key)
    return value


def get_requested_origin(series: SeriesHistory) -> int:
    """Return the id that `series.origin` will have once the pending trainings have finished."""
    runs = series.workspace.runs.list_runs(series.dataset_id, TRAIN_KIND)
    for run in (decode_training_run(run) for run in runs if run.id > series.scoring_run.id):
        if run.is_unfinished or series.name in run.result.origins:
            if series.name in run.parameters.restore:
                return run.parameters.restore[series.name]
            if series.name in run.parameters.fit:
                return run.id
    return series.origin.id


def record_changes(series: SeriesHistory, record: SeriesAction, changes: ChangeSet) -> SeriesAction:
    """Return `record` with the values before and after, for those that `changes` alters."""
    if changes.setting:
        key, value = changes.setting
        if value != (previous_value := get_setting(series, key)):
            record = replace(
                record, setting_key=key, setting_before=previous_value, setting_after=value
            )
    if changes.origin and changes.origin != (previous_origin := get_requested_origin(series)):
        record = replace(record, origin_before=previous_origin, origin_after=changes.origin)
    return record
