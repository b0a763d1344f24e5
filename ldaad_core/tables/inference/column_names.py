"""Infers a column's role from its name, and makes column names unique."""

import re

_TIME_NAME = re.compile(
    r"((event|unix|epoch|utc|local|sample|log|excel) )?"
    r"(t|ts|ds|dt|time|date|day|date ?time|epoch|unix(time)?|zeit(stempel|punkt)?|datum|fecha)"
    r"( (utc|gmt|local|s|sec|seconds|ms|millis|us|ns|epoch|unix|serial))*"
    r"|(.* )?time ?stamp( .*)?|(created|updated|recorded|measured) at"
)
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|index|idx|key|row|(row|serial|record|line) (no|nr|num|number)"
    r"|no|nr|(unnamed|index level) \d+"
)
_LABEL_WORDS = (
    *("label", "labels", "class", "target", "y", "anomaly", "anomalous", "outlier", "incident"),
    *("truth", "klasse", "fault", "failure", "attack", "fraud", "outcome", "category", "status"),
)
_SERIES_NAME = re.compile(
    r"(series|metric|sensor|channel|signal|host|device|instance|variable|tag|kpi|unique)"
    r"( (id|name))?|name"
)
_SOURCE_NAME = re.compile(
    r"(.* )?(series|metric|sensor|channel|signal|host|hostname|device|instance|variable|tag|kpi"
    r"|entity|item|topic|parameter|measurement|point|node|station|meter|machine|asset|mote|probe"
    r"|server|tagname|field)( (id|name|key|code))?|name|key|friendly name|unique id|statistic id"
)


def normalize_name(name: str) -> str:
    """Return lower-case words: 'sensorID' and 'Sensor_id' both give 'sensor id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(normalize_name(name)))


def is_date_name(name: str) -> bool:
    """Return whether `name` denotes a date; "time" and "t" can also denote elapsed time."""
    return bool(re.search("dat|stamp|day|fecha", normalize_name(name)))


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(normalize_name(name)))


def is_label_name(name: str) -> bool:
    """Return whether `name` contains a word that unambiguously denotes a label."""
    return bool({"label", "labels", "class", "target", "truth"} & set(normalize_name(name).split()))


def is_series_name(name: str) -> bool:
    return bool(_SERIES_NAME.fullmatch(normalize_name(name)))


def is_source_name(name: str) -> bool:
    """Return whether `name` denotes what was measured or where; wider than `is_series_name`."""
    return bool(_SOURCE_NAME.fullmatch(normalize_name(name)))


def is_value_name(name: str) -> bool:
    return normalize_name(name) in ("value", "val", "state", "reading", "payload", "wert")


def score_label_name(name: str) -> int:
    """Return a score that is higher for a likelier label column name; 0 for no match."""
    parts = normalize_name(name).split()
    ranks = [
        2 * (len(_LABEL_WORDS) - index) + (len(parts) == 1)
        for index, word in enumerate(_LABEL_WORDS)
        if word in parts and (word != "y" or len(parts) == 1)
    ]
    return max(ranks, default=0)


def make_unique_names(header: list[str]) -> list[str]:
    """Return unique, non-empty names; a name that is already unique is kept."""
    normalized_names = [re.sub(r"^'(?=[=+\-@])", "", " ".join(name.split())) for name in header]
    reserved_names = set(normalized_names)
    names: dict[str, None] = {}
    for column_number, name in enumerate(normalized_names, start=1):
        if not name or name in names:
            stem = name or f"column {column_number}"
            name, suffix = stem, 1
            while name in reserved_names:
                suffix += 1
                name = f"{stem} ({suffix})"
            reserved_names.add(name)
        names[name] = None
    return list(names)
