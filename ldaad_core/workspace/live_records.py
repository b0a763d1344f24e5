"""The records of live monitoring. Times and durations are nanoseconds; times count from 1970."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ldaad_core.workspace.records import generate_id

# "held": the onset matches a false-alarm mark, so the alert waits until `held_until` at most.
EventState = Literal["open", "held", "resolved", "silenced"]
ACTIVE_STATES: tuple[EventState, ...] = ("open", "held")
MAX_TIME = 2**63 - 1


@dataclass(frozen=True)
class Feed:
    """A source of series. `id` is also the dataset id of its marks.

    Attributes
    ----------
    query : empty unless the samples come from Prometheus.
    cursor : the time up to which samples are stored.
    polled_at, poll_seconds : the end and the duration of the last successful poll.
    error : why the last poll failed; empty if it succeeded.
    """

    id: str
    name: str
    query: str
    step: int
    time_zone: str
    cursor: int | None = None
    is_backfilled: bool = False
    polled_at: int | None = None
    poll_seconds: float = 0.0
    error: str = ""


@dataclass(frozen=True)
class LiveSeries:
    """One label set of a feed. `id` is also the `series` of its marks.

    Attributes
    ----------
    step : the usual distance between its rows.
    revision : changes with each write, which invalidates other processes' caches.
    last_time : the time of the last row.
    seen_at : when the series last reported.
    model_id : changes with the model files; None until the first training.
    new_row_count : the rows added since `trained_at`.
    marks_sequence : the last entry of the mark log that the scores reflect.
    tuned_until : `provisional_from` at the last fine-tune.
    provisional_from : the scores of earlier rows are final.
    alerts_from : an alarm that ended earlier sends no alert.
    """

    id: str
    feed_id: str
    labels: dict[str, str]
    channels: list[str]
    step: int
    revision: str = ""
    is_retired: bool = False
    last_time: int = 0
    seen_at: int = 0
    model_id: str | None = None
    threshold: float = 1.0
    window: int = 0
    trained_at: int = 0
    trained_row_count: int = 0
    new_row_count: int = 0
    marks_sequence: int = 0
    tuned_until: int = 0
    provisional_from: int = 0
    alerts_from: int = 0
    last_score: float | None = None
    last_suppressed: float | None = None


class Chunk(NamedTuple):
    """The encoded rows of one series in a fixed time span that begins at `start`."""

    start: int
    row_count: int
    content: bytes


@dataclass(frozen=True)
class LiveEvent:
    """An alarm of a series, or a failure of a series or (with `series_id` None) of a feed.

    Attributes
    ----------
    kind : one of `FAULT_KINDS` or `CONDITION_KINDS`.
    start, end : the times of the first and the last row over the threshold.
    severity : the peak score divided by the threshold; a constant for a condition.
    changed_at : when `state` last changed.
    is_historical : whether it ended before the series was watched, and so sends no alert.
    mark_id : the mark that silences it, holds it back or raises it.
    held_until : the time at which it has lasted as long as the mark that its onset matched.
    alert_kind, alert_start : `kind` and `start` when it first fired, which identify its alert.
    """

    feed_id: str
    series_id: str | None
    kind: str
    state: EventState
    start: int
    end: int
    severity: float
    description: str
    changed_at: int
    is_historical: bool = False
    mark_id: str | None = None
    held_until: int | None = None
    alert_kind: str | None = None
    alert_start: int | None = None
    acknowledged_by: str | None = None
    acknowledged_at: int | None = None
    id: str = field(default_factory=generate_id)


@dataclass(frozen=True)
class OutboxEntry:
    """An alert that `destination` has yet to be told the end of.

    Attributes
    ----------
    labels : those of the event's series.
    revision : changes whenever the event starts or stops firing.
    fired_at : when `destination` first accepted the firing alert.
    """

    event: LiveEvent
    labels: dict[str, str]
    destination: str
    revision: str
    fired_at: int | None


@dataclass
class EventChanges:
    """Events to store, and the ids of those whose alert is due or that need attention again."""

    events: list[LiveEvent] = field(default_factory=list)
    alert_ids: list[str] = field(default_factory=list)
    reopened_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SeriesUpdate:
    """`model_files` replaces all stored model files of the series, unless it is None."""

    series: LiveSeries
    chunks: list[Chunk] = field(default_factory=list)
    model_files: dict[str, bytes] | None = None
