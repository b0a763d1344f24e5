"""Valid tables round-trip; arbitrary bytes give a table or an `InputError`."""

import contextlib
import gzip
import io

import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ldaad_core.errors import InputError
from ldaad_core.tables.export.writer import EXPORT_FORMATS, write_frame, write_table
from ldaad_core.tables.marks.exchange import read_marks
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.labelled import extract_labelled_data, guess_roles
from ldaad_core.tables.roles.series import guess_series_roles, is_series_table
from ldaad_core.tables.roles.series_data import extract_series

FAST_SETTINGS = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)
TEXT_CELLS = st.from_regex(r"""[gkpéÖ][a-zß]([a-z€ ,;|\t"'\n]{0,6}[xz])?""", fullmatch=True)
CELL_STRATEGIES = [
    st.integers(-(10**12), 10**12),
    st.floats(-1e15, 1e15, allow_subnormal=False).filter(lambda x: f"{x!r}"[-4:-3] != "."),
    st.sampled_from([1.5, -2.25, 0.125, float("nan")]),
    TEXT_CELLS,
    st.booleans(),
    st.integers(0, 2 * 10**12).map(lambda ms: pd.Timestamp(ms, unit="ms").as_unit("ns")),
]


@st.composite
def draw_valid_table(draw):
    row_count = draw(st.integers(1, 8))
    names = draw(
        st.lists(
            st.from_regex("[pqé][a-z]{2,5}( x)?", fullmatch=True),
            min_size=1,
            max_size=5,
            unique=True,
        )
    )
    columns = [
        st.lists(draw(st.sampled_from(CELL_STRATEGIES)), min_size=row_count, max_size=row_count)
        for _ in names
    ]
    frame = pd.DataFrame({name: draw(column) for name, column in zip(names, columns, strict=True)})
    frame.iloc[:, 0] = (
        frame.iloc[:, 0].fillna(0.5) if frame.iloc[:, 0].hasnans else frame.iloc[:, 0]
    )
    return frame.loc[:, frame.notna().any()]


@st.composite
def draw_dialect(draw):
    separator = draw(st.sampled_from(",;\t|"))
    return {
        "sep": separator,
        "decimal": draw(st.sampled_from(".,")),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n"])),
        "quoting": draw(st.sampled_from([0, 1])),
        "encoding": draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])),
        "preamble": draw(st.sampled_from(["", f"sep={separator}\n", "Monthly report\n\n"])),
        "compress": draw(st.sampled_from([bytes, gzip.compress])),
    }


def assert_frame_matches(table, frame):
    pd.testing.assert_frame_equal(table.frame, frame, check_dtype=False, check_exact=True)


@FAST_SETTINGS
@given(draw_valid_table(), draw_dialect())
def test_valid_table_round_trips_in_any_dialect(frame, dialect):
    preamble, encoding, compress = (
        dialect.pop(key) for key in ("preamble", "encoding", "compress")
    )
    if frame.shape[1] == 1:  # One text column does not determine the title or the separator.
        preamble = f"sep={dialect['sep']}\n"
    text = preamble + frame.to_csv(index=False, **dialect)
    assert_frame_matches(read_table(compress(text.encode(encoding))), frame)


@FAST_SETTINGS
@given(draw_valid_table(), st.sampled_from(EXPORT_FORMATS), st.sampled_from(EXPORT_FORMATS))
def test_valid_table_round_trips_through_any_two_formats(frame, first, second):
    table = read_table(write_frame(frame, first))
    assert_frame_matches(table, frame)
    assert_frame_matches(read_table(write_table(table, pd.DataFrame(), second)), frame)


FRAGMENTS = [
    *(",", ";", "\t", "\n", "\n", "\r", '"', " ", "\0", "#", "'", "-", ".", ":", "%", "é", "e9"),
    *("1", "0", "1.234", "1,5", "9" * 20, "a", "time", "label", "NaN", "true", "kB", "Total"),
    *("2024-01-31", "01/02/03", " 10:00", "Z", "sep=", "#group,", "_time", "_value", "1700000000"),
    *('{"a":', '{"time":', "}", "[", "]", "null", '"\\ud800"', "start,end,kind\n", "incident"),
]
SAMPLE = pd.DataFrame(
    {"time": pd.date_range("2024-01-31", periods=4), "a": 1.5, "label": list("xyxy")}
)
FILES = [write_frame(SAMPLE, format) for format in EXPORT_FORMATS]


@st.composite
def draw_corrupt_file(draw):
    data = io.BytesIO(draw(st.sampled_from(FILES)))
    for relative_offset in draw(st.lists(st.floats(0, 1), max_size=3)):
        data.seek(int(relative_offset * len(data.getvalue())))
        data.write(draw(st.binary(min_size=1, max_size=3)))
    return data.getvalue()


@settings(FAST_SETTINGS, max_examples=3 * FAST_SETTINGS.max_examples)
@given(
    st.binary(max_size=80)
    | st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(
        lambda fragments: "".join(fragments).encode()
    )
    | draw_corrupt_file()
)
def test_arbitrary_bytes_give_a_table_or_input_error(data):
    with contextlib.suppress(InputError):
        read_marks(data, pd.DatetimeIndex(SAMPLE["time"]))
    try:
        table = read_table(data)
    except InputError:
        return
    assert table.frame.shape == table.cells.shape == (len(table.file_rows), len(table.header))
    assert len(table.frame) > 0
    assert table.frame.columns.is_unique
    assert all(table.frame.columns)
    assert is_series_table(table) in (True, False)
    with contextlib.suppress(InputError):
        assert len(extract_labelled_data(table, guess_roles(table)).y) == len(table.frame)
    with contextlib.suppress(InputError):
        assert extract_series(table, guess_series_roles(table))
    assert write_table(table, pd.DataFrame(), EXPORT_FORMATS[len(data) % len(EXPORT_FORMATS)])
