"""Parses dates with the pattern that a file declares, in Java's or Go's notation."""

import re
from collections.abc import Mapping

import pandas as pd

# Longer fields come first, since the first match wins.
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_FIELDS |= {"ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "'T'": "T", "'Z'": "%z"}
_JAVA_FIELDS |= {"XXX": "%z", "X": "%z", "Z": "%z"}
_GO_FIELDS = {"2006": "%Y", "January": "%B", "Jan": "%b", "Mon": "%a", "PM": "%p", ".000": ".%f"}
_GO_FIELDS |= {"Z07:00": "%z", "-07:00": "%z", "-0700": "%z", "01": "%m", "02": "%d", "03": "%I"}
_GO_FIELDS |= {"04": "%M", "05": "%S", "06": "%y", "15": "%H", "1": "%m", "2": "%d", "3": "%I"}


def parse_java_dates(cells: pd.Series, pattern: str) -> pd.Series | None:
    """Parse `cells` with a `SimpleDateFormat` pattern; None unless every cell fits it."""
    return _parse_dates(cells, pattern, _JAVA_FIELDS)


def parse_go_dates(cells: pd.Series, layout: str) -> pd.Series | None:
    """Parse `cells` with a layout of Go's `time` package; None unless every cell fits it."""
    return _parse_dates(cells, layout, _GO_FIELDS)


def _parse_dates(cells: pd.Series, pattern: str, fields: Mapping[str, str]) -> pd.Series | None:
    field_pattern = "|".join(map(re.escape, fields))
    time_format = re.sub(field_pattern, lambda match: fields[match[0]], pattern)
    if "%y" not in time_format.lower():
        return None
    try:
        return pd.to_datetime(cells.mask(cells == ""), format=time_format, utc="%z" in time_format)
    except ValueError, re.PatternError:
        return None
