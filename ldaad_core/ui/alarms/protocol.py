"""The JSON messages between the Alarms component and the server, under their encoded names."""

from typing import Literal

from msgspec import Struct, field

from ldaad_core.flows.alarms.actions.descriptions import UndoTarget
from ldaad_core.workspace.records import MarkKind

# Little-endian float64 values in Base64.
type EncodedArray = str
# The `d` attribute of an SVG path in a 100 x 100 view box.
type SvgPath = str


class Request(Struct, frozen=True):
    """What the browser displays, and the commands that it has no acknowledgement for.

    Attributes
    ----------
    number : increases with each request; the response repeats it.
    stamps : by part name, the `Part.stamp` that the browser has.
    commands : outbox entries, decoded one by one so that an invalid one blocks no other.
    chart_range : the visible range in chart units; None for the whole series.
    channel : the index of the channel to draw; None for those with the highest scores.
    focus_row : the peak row of the selected event.
    item_limit, thumbnail_limit : the maximum lengths of the side panel and the thumbnail list.
    """

    number: int = 0
    stamps: dict[str, str] = field(default_factory=dict, name="have")
    commands: list[dict[str, object]] = field(default_factory=list, name="actions")
    chart_range: tuple[float, float] | None = field(default=None, name="view")
    channel: int | None = None
    focus_row: int | None = field(default=None, name="focus")
    tab: Literal["alarms", "families", "marks", "threshold", "versions"] = "alarms"
    order: Literal["highest", "newest"] = "highest"
    item_limit: int = field(default=40, name="limit")
    thumbnail_limit: int = field(default=12, name="thumbnails")


class Part(Struct, kw_only=True):
    """A section of the view. It is sent only if its `stamp` differs from the browser's."""

    stamp: str = ""


class Response(Struct, kw_only=True):
    """The server's reply to the `Request` with the same `number`.

    Attributes
    ----------
    acknowledgements : as in `AlarmUpdate`.
    progress : a status text while a fine-tune is pending.
    error : a failure that repeating the request may resolve.
    tuning_error : a failure of the fine-tune, which the operator can retry.
    """

    dataset_id: str = field(name="dataset")
    series_name: str | None = field(name="series")
    number: int
    account_id: str | None = field(name="account")
    acknowledgements: dict[str, str] = field(default_factory=dict, name="acknowledged")
    parts: dict[str, Part] = {}
    progress: str = field(default="", name="busy")
    error: str = field(default="", name="trouble")
    tuning_error: str = field(default="", name="failure")
    is_deleted: bool = field(default=False, name="deleted")


class Span(Struct):
    """A time span in chart units, and as decimal integer times, which a float64 cannot hold."""

    chart_start: float = field(name="from")
    chart_end: float = field(name="to")
    exact_times: tuple[str, str] = field(name="exact")


class EventItem(Span, omit_defaults=True):
    """`fault` is the kind and channel, or ""; `description` has the duration and other channels."""

    row: int
    peak: float
    status: str
    title: str
    score: str
    fault: str
    description: str = field(name="about")
    status_text: str = field(name="state")
    path: SvgPath | None = None


class MarkSpan(Span):
    id: str
    kind: MarkKind
    title: str


class ScopeChoice(Struct):
    scope: str
    label: str
    is_current: bool


class MarkMeaning(Struct):
    """`text` says what the marks `ids` do. `can_copy` is True in a fleet."""

    ids: list[str]
    title: str
    text: str
    scopes: list[ScopeChoice]
    can_copy: bool


class MarkItem(MarkSpan):
    meaning: MarkMeaning
    note: str
    warning: str
    start: str
    end: str
    description: str = field(name="about")
    byline: str = field(name="by")


class UndoButtons(Part, omit_defaults=True):
    undo: UndoTarget | None = None
    redo: UndoTarget | None = None


class Overview(Part):
    """The whole series. Times are in chart units; scores after `provisional` can still change."""

    extent: tuple[float, float]
    scale: int
    step: float
    margin: float
    provisional: float
    lookahead: int
    channels: list[str]
    score_path: SvgPath = field(name="before")
    suppressed_path: SvgPath = field(name="after")


class Ticks(Struct):
    positions: list[float] = field(name="at")
    labels: list[str] = field(name="text")


class ChannelTrace(Struct):
    """For each time bin, the range of the values and of the expected band."""

    name: str
    minima: EncodedArray = field(name="lowest")
    maxima: EncodedArray = field(name="highest")
    lower: EncodedArray
    upper: EncodedArray


class ChartDetail(Part):
    """The viewport in time bins. With `is_exact`, each bin is one row.

    `score` is without the marks. `tuned_score` is x with them; None if the two are equal.
    """

    chart_range: tuple[float, float] = field(name="range")
    ticks: Ticks
    is_exact: bool = field(name="exact")
    x: EncodedArray
    local_x: EncodedArray | None = field(name="wall")
    channels: list[ChannelTrace]
    score: EncodedArray
    tuned_score: EncodedArray | None
    suppressed: EncodedArray
    p: EncodedArray
    threshold: float
    events: list[EventItem]
    marks: list[MarkSpan]
    pending_incidents: list[Span] = field(name="offered")


class TabCounts(Struct):
    alarms: int
    marks: int


class IncidentPrompt(Struct):
    incident_count: int
    text: str
    question: str


class ComparisonTable(Struct):
    columns: list[str]
    rows: list[list[str]]
    conclusion: str = field(name="verdict")


class Summary(Part):
    """`is_final` is False until the newest marks have been applied to every row."""

    is_final: bool
    latest_marks: MarkMeaning | None
    headline: str
    hint: str
    has_silenced_incident: bool = field(name="alert")
    warnings: str
    counts: TabCounts
    incident_prompt: IncidentPrompt | None = field(name="offer")
    silenced: list[EventItem]
    omitted_count: int = field(name="more")
    comparison: ComparisonTable | None


class Panel(Part, tag_field="tab"):
    """The content of one tab of the side panel."""


class AlarmsPanel(Panel, tag="alarms"):
    items: list[EventItem]
    omitted_count: int = field(name="more")


class ClusterItem(Struct):
    title: str
    description: str = field(name="about")
    examples: list[EventItem]
    members: list[Span]


class ClustersPanel(Panel, tag="families"):
    items: list[ClusterItem]
    omitted_count: int = field(name="more")


class MarksPanel(Panel, tag="marks"):
    items: list[MarkItem]
    omitted_count: int = field(name="more")
    notes: list[str]


class ThresholdStep(Struct):
    """`value` is `threshold` as `SetThreshold` takes it: None for the model's threshold."""

    value: float | None
    threshold: float = field(name="height")
    label: str
    alarm_count: int = field(name="alarms")
    text: str


class ThresholdPanel(Panel, tag="threshold"):
    steps: list[ThresholdStep] = field(name="levels")
    current_index: int = field(name="current")
    default_label: str = field(name="own")
    origin: int


class VersionItem(Struct):
    run_id: int = field(name="run")
    title: str
    is_current: bool = field(name="current")
    description: str = field(name="about")
    byline: str = field(name="by")


class VersionsPanel(Panel, tag="versions"):
    items: list[VersionItem]
    omitted_count: int = field(name="more")


class FleetRow(Struct, frozen=True):
    """`alarm_positions` are percentages of the extent; `max_score_ratio` is score / threshold."""

    name: str
    path: SvgPath
    alarm_positions: list[float] = field(name="dots")
    open_count: int = field(name="open")
    max_score_ratio: float = field(name="worst")
    cells: list[str]
    warning: str
    is_final: bool


class FleetTable(Part):
    """`untrained` has the name and the error message of each series without scores."""

    headline: str
    rate_unit: str = field(name="period")
    rows: list[FleetRow]
    untrained: list[tuple[str, str]]
