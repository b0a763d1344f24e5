"""The JSON messages between the Inbox component and the server; see inbox/protocol.d.ts."""

from typing import Literal

from msgspec import Struct

from ldaad_core.ui.alarms import protocol as alarms

type Tab = Literal["new", "silenced", "series"]


class ChartRequest(Struct, frozen=True):
    """`range` is in chart units; None for all rows. If `is_following`, only its length counts."""

    series_id: str
    range: tuple[float, float] | None = None
    is_following: bool = False


class Request(Struct, frozen=True):
    """What the browser displays, and the commands that it has no acknowledgement for.

    Attributes
    ----------
    stamps : by part name, the stamp that the browser has.
    visit : the `Response.visit` that this tab got first; None before that.
    thumbnail_ids : the displayed events whose thumbnail the browser lacks.
    event_id : the selected event, which may be in no list.
    last_action : the id of the tab's last action, whose marks the response explains.
    """

    number: int = 0
    stamps: dict[str, str] = {}
    commands: list[dict[str, object]] = []
    tab: Tab = "new"
    is_visible: bool = False
    visit: str | None = None
    group_limit: int = 30
    search: str = ""
    thumbnail_ids: list[str] = []
    event_id: str | None = None
    chart: ChartRequest | None = None
    last_action: str | None = None


class Item(Struct):
    """An event.

    Attributes
    ----------
    target : an `EventTarget`, which the browser returns in its commands.
    span, view : the event, and the range that shows it in context, in chart units.
    revision : changes whenever its thumbnail can.
    """

    id: str
    series_id: str | None
    name: str
    description: str
    time_text: str
    state: str
    status: str
    severity: str
    is_alarm: bool
    span: tuple[float, float]
    view: tuple[float, float]
    revision: str
    target: dict[str, object]


class Group(Struct):
    """`relation` completes a title such as "3 alarms"."""

    relation: str
    items: list[Item]


class Section(Struct):
    title: str
    groups: list[Group]
    omitted_count: int


class SeriesItem(Struct):
    id: str
    name: str
    status: str


class Listing(Struct):
    """The content of `tab`."""

    tab: Tab
    caption: str
    sections: list[Section] = []
    series: list[SeriesItem] = []
    omitted_count: int = 0


class Summary(Struct):
    headline: str
    hint: str
    warnings: list[str]
    counts: dict[Tab, int]


class Thumbnail(Struct):
    revision: str
    path: alarms.SvgPath


class ChartEvent(alarms.Span):
    """The fields that the Alarms chart reads for a flag."""

    peak: float
    status: str
    title: str
    fault: str
    score: str
    state: str
    item: Item


class MarkMeaning(alarms.MarkMeaning):
    series_id: str
    series_name: str
    byline: str


class Chart(Struct):
    """`outline` and `plot` are None if the series has no rows to draw. `marks` are newest first."""

    series_id: str
    name: str
    caption: str
    last_time: float
    outline: alarms.Overview | None
    plot: alarms.ChartDetail | None
    events: list[ChartEvent]
    marks: list[MarkMeaning]


class Part(Struct):
    """It is sent only if its `stamp` differs from the browser's."""

    stamp: str
    content: Listing | Chart


class Response(Struct, kw_only=True):
    """The reply to the `Request` with the same `number`.

    Attributes
    ----------
    linked_event_id : the event that the page's address names.
    acknowledgements : by action id, why it was refused, or "" if it is stored.
    error : a failure that repeating the request may resolve. Nothing is acknowledged then.
    visit : the user's previous `Visit`, as JSON.
    event : the request's `event_id`; None if that does not exist.
    """

    number: int
    account_id: str
    linked_event_id: str | None
    acknowledgements: dict[str, str] = {}
    error: str = ""
    visit: str | None = None
    summary: Summary | None = None
    parts: dict[str, Part] = {}
    thumbnails: dict[str, Thumbnail] = {}
    event: Item | None = None
    latest_marks: MarkMeaning | None = None
