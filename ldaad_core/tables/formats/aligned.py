"""Converts columns that are separated or aligned with spaces to tab-separated text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ldaad_core.tables.cells import match_cells
from ldaad_core.tables.formats.fixed_width import split_fixed_width
from ldaad_core.tables.formats.lines import make_field_count_error, split_lines
from ldaad_core.tables.inference.header import is_value
from ldaad_core.tables.inference.header_blocks import LONG_HEAD_ROW_COUNT
from ldaad_core.tables.inference.units import is_unit
from ldaad_core.tables.source import FileContent

_DATE = r"(?:\d{1,4}[\-/.]\w{1,3}[\-/.]\d{1,4}|\d\d? [A-Z][a-z]{2,8} \d{4})"
_DATE_TIME = rf"{_DATE}(?: \d\d?:\d\d\S*(?: [AP]M)?(?: [+\-]\d{{4}})?(?: UTC)?)?"
_COMMENT_OR_BLANK = r"\s*(#.*)?"
_COMMENT_PREFIX = re.compile(r"^\s*#+\s*")
_ADJACENT_NUMBERS = re.compile(r"(?:^|\t)[+\-]?[\d.,]+ +[+\-]?[\d.,]+(?:$|\s)")
_SAMPLE_LINE_COUNT = 30


@dataclass(frozen=True)
class _Splitter:
    """Splits a line at each match of `pattern`. Its first group is the cell before the gap."""

    pattern: str
    strips_lines: bool = True

    def split_lines(self, lines: pa.Array) -> pa.Array:
        if not self.strips_lines:
            return pc.replace_substring_regex(lines, self.pattern, "\\1\t")
        split = pc.replace_substring_regex(pc.utf8_trim_whitespace(lines), self.pattern, "\\1\t")
        return pc.utf8_rtrim(split, "\t")

    def split_line(self, line: str) -> list[str]:
        return self.split_lines(pa.array([line]))[0].as_py().split("\t")


_WIDE_GAPS = _Splitter(r"()(?:\s\s+|\t)")
_ANY_GAPS = _Splitter(r'("[^"\t]*"|\S+)(?:\s+|$)')
_GAPS_OUTSIDE_TIMES = _Splitter(rf'("[^"\t]*"|{_DATE_TIME}|\S+)(?:\s+|$)')
# Two spaces enclose an empty cell.
_SINGLE_SPACES = _Splitter('("[^"\t]*"|[^ ]*) ', strips_lines=False)


def is_aligned(lines: Sequence[str], separator: str) -> bool:
    """Return whether spaces separate the columns of `lines`, and not the guessed `separator`."""
    sample = _sample_data_lines(lines)
    if separator == "\t" and _has_tabs_as_padding(lines, sample):
        return True
    # A comma between digits may be a decimal mark.
    unquoted = [re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "", line) for line in sample]
    if not sample or sum(separator in line for line in unquoted) * 2 > len(sample):
        return False
    rows = [_GAPS_OUTSIDE_TIMES.split_line(line) for line in sample]
    header_lines = _find_header_lines(lines, sample)
    if median(map(len, rows)) < 2 or any(separator in line for line in header_lines[:1]):
        return False
    if sum("  " in line.strip() for line in sample) * 2 > len(sample):
        return True
    # Single spaces also occur within one column: in text, before a unit or between digit groups.
    width, value_count = median(map(len, rows)), median(sum(map(is_value, row)) for row in rows)
    if header_lines and not (width == 2 and is_unit(rows[-1][-1])):
        header_widths = {len(_split_header(line, _ANY_GAPS)) for line in header_lines}
        return value_count > 0 and bool(header_widths & {width - 1, width, width + 1} - {1})
    return value_count > 1


def convert_aligned_text(data: FileContent) -> bytes:
    """Return `data` with tabs between its cells, and with every line at the same row number."""
    lines = split_lines(data)
    head = lines[:LONG_HEAD_ROW_COUNT].to_pylist()
    sample = _sample_data_lines(head)
    if not sample:
        return data[:]
    header_lines = _find_header_lines(head, sample)
    splitter, width, has_header = _choose_splitter(sample, header_lines)
    converted = splitter.split_lines(lines)
    irregular_index = _find_irregular_line(lines, converted, width)
    if irregular_index is None:  # Even rows are cut by position only for names with spaces.
        header_lines = [line for line in header_lines if not _COMMENT_PREFIX.match(line)]
    if irregular_index is not None or (header_lines and not has_header):
        alternative = None if irregular_index is None else _split_single_spaces(lines, header_lines)
        if alternative is None:
            alternative = split_fixed_width(lines, header_lines)
        if alternative is not None:
            return _join_lines(alternative)
        if irregular_index is not None:
            count = converted[irregular_index].as_py().count("\t") + 1
            line = lines[irregular_index].as_py()
            raise make_field_count_error(irregular_index + 1, line, count, width)
    # Above the data, only the lines with a cell for each column are split.
    text_lines = [line for line in dict.fromkeys(head) if _is_text_line(line, sample)]
    replacements = ["\t".join(_fit_header(line, width) or [line.strip()]) for line in text_lines]
    indices = pc.index_in(lines, pa.array(text_lines, lines.type))
    return _join_lines(pc.coalesce(pa.array(replacements, lines.type).take(indices), converted))


def _has_tabs_as_padding(lines: Sequence[str], sample: Sequence[str]) -> bool:
    """Return whether runs of tabs, or spaces beside tabs, separate the cells."""
    if sample and all(re.search(r"(?:^|\t)\s*[\d.\-]+  +[\d.\-]+\s", line) for line in sample):
        return True
    content = [line.strip() for line in lines if line.strip()]
    tab_counts = {line.count("\t") for line in content}
    return len(tab_counts) > 1 and len({len(re.findall("\t+", line)) for line in content}) == 1


def _join_lines(lines: pa.Array) -> bytes:
    as_list = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(as_list, pa.scalar("\n", lines.type))[0].as_buffer().to_pybytes()


def _has_value(line: str) -> bool:
    return any(map(is_value, line.split()))


def _sample_data_lines(lines: Sequence[str]) -> list[str]:
    """Return the last lines; those with values, unless the table has only text."""
    content = [line.rstrip("\r\n") for line in lines if line.strip()[:1] not in ("", "#")]
    tail = content[len(content) // 2 :][-_SAMPLE_LINE_COUNT:]
    value_lines = [line for line in tail if _has_value(line)]
    return value_lines if len(value_lines) * 2 >= len(tail) else tail


def _is_text_line(line: str, sample: Sequence[str]) -> bool:
    """Return whether `line` holds a title, names or units, unlike the data lines in `sample`."""
    words = line.split()
    if not words or words[0].startswith("#"):
        return bool(words)
    value_count = sum(map(is_value, words))
    return (
        not is_value(words[0])
        and value_count * 2 < sum(map(is_value, sample[-1].split()))
        and not any(words[0] == other.split()[0] for other in sample)
    )


def _find_header_lines(lines: Sequence[str], sample: Sequence[str]) -> list[str]:
    """Return the lines that may hold the names, the nearest to the data first."""
    stripped = [line.rstrip("\r\n") for line in lines]
    if not _has_value(sample[-1]):
        return [line for line in stripped if line.strip()][:1]
    above = stripped[: stripped.index(sample[0])]
    return [line for line in above[::-1] if _is_text_line(line, sample)][:4]


def _split_header(line: str, splitter: _Splitter) -> list[str]:
    return splitter.split_line(_COMMENT_PREFIX.sub("", line))


def _fit_header(line: str, width: int) -> list[str] | None:
    """Return `width` names; None if `line` cannot be split into as many."""
    candidates = [_split_header(line, splitter) for splitter in (_WIDE_GAPS, _ANY_GAPS)]
    if line.startswith(("  ", '"')):  # pandas and R give the column of row numbers no name.
        candidates += [["", *names] for names in candidates if len(names) > 1]
    return next((names for names in candidates if len(names) == width), None)


def _choose_splitter(sample: list[str], header_lines: list[str]) -> tuple[_Splitter, int, bool]:
    """Return a splitter that gives even rows, their width, and whether a header has that width."""
    widths, counts = {}, {}
    for splitter in (_WIDE_GAPS, _GAPS_OUTSIDE_TIMES, _ANY_GAPS):
        rows = splitter.split_lines(pa.array(sample)).to_pylist()
        width, count = Counter(row.count("\t") + 1 for row in rows).most_common(1)[0]
        if width > 1 and count * 2 > len(rows) and not any(map(_ADJACENT_NUMBERS.search, rows)):
            widths[splitter], counts[splitter] = width, count
    for line in header_lines:
        fits = {key: names for key, width in widths.items() if (names := _fit_header(line, width))}
        if fits:
            splitter = max(fits, key=lambda key: (bool(fits[key][0]), counts[key]))
            return splitter, widths[splitter], True
    splitter = _GAPS_OUTSIDE_TIMES
    return splitter, widths.get(splitter, len(splitter.split_line(sample[-1]))), False


def _find_irregular_line(lines: pa.Array, converted: pa.Array, width: int) -> int | None:
    """Return the index of the first data line that does not have `width` cells."""
    is_regular = pc.count_substring(converted, "\t").to_numpy() == width - 1
    is_content = ~match_cells(lines, _COMMENT_OR_BLANK)
    regular_indices = np.flatnonzero(is_regular & is_content)
    if not len(regular_indices):
        return None
    last_line = lines[regular_indices[-1]].as_py()
    has_values, starts_with_value = _has_value(last_line), is_value(last_line.split()[0])
    start = next(
        index for index in regular_indices if _has_value(lines[index].as_py()) == has_values
    )
    for index in np.flatnonzero(~is_regular & is_content):
        line = lines[index].as_py()
        is_inside = start < index < regular_indices[-1]
        if starts_with_value and is_value(line.split()[0]) and index >= start - _SAMPLE_LINE_COUNT:
            return int(index)
        if not starts_with_value and is_inside and _has_value(line) == has_values:
            return int(index)
    return None


def _split_single_spaces(lines: pa.Array, header_lines: list[str]) -> pa.Array | None:
    """Split at every space; None unless that gives even rows."""
    converted = _SINGLE_SPACES.split_lines(lines)
    counts = pc.count_substring(converted.filter(~match_cells(lines, _COMMENT_OR_BLANK)), "\t")
    if len(counts.unique()) == 1 and not any("  " in line for line in header_lines):
        return converted
    return None
