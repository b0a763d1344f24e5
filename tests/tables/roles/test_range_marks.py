"""Range marks and detection limits among a channel's readings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.readings import RANGE_MARK
from ldaad_core.tables.conventions import (
    describe_out_of_range_columns,
    get_column_ranges,
    get_conventions,
    read_table_like,
)
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles
from ldaad_core.tables.roles.series_data import extract_series, map_results_to_table_rows

READINGS = [f"{row + 1}.5" for row in range(20)]


def make_csv(cells):
    times = pd.date_range("2024-01-31", periods=len(cells), freq="h")
    return pd.DataFrame({"time": times, "load": cells}).to_csv(index=False, sep=";").encode()


def load_series(cells):
    table = read_table(make_csv(cells))
    return extract_series(table, guess_series_roles(table))[0]


def load_later_values(first_cells, later_cells):
    first = read_table(make_csv(first_cells))
    later = read_table_like(make_csv(later_cells), get_conventions(first))
    return extract_series(later, guess_series_roles(first))[0].frame["load"].tolist()


@pytest.mark.parametrize(
    ("mark", "sign"),
    [
        *((mark, 1) for mark in ("OVERLOAD", "OL", " over ", "Over Range", ">100", "≥ 100 kW")),
        *((mark, -1) for mark in ("<0.5", "-OL", "UNDER", "<= -40")),
    ],
)
def test_range_mark_is_scored_in_the_series_and_a_gap_in_the_table(mark, sign):
    table = read_table(make_csv([*READINGS, mark, "n/a"]))
    (series,) = extract_series(table, guess_series_roles(table))
    np.testing.assert_equal(series.frame["load"].to_numpy()[-2:], [sign * RANGE_MARK, np.nan])
    assert table.frame["load"][-2:].isna().all()
    assert any("1 range mark" in note and "row 22" in note for note in series.notes)
    results = map_results_to_table_rows(table, [series], [pd.DataFrame({"alarm": [True] * 22})])
    assert results["alarm"].tolist()[-2:] == [True, pd.NA]


def test_stored_roles_without_the_field_keep_range_marks_as_gaps():
    table = read_table(make_csv([*READINGS, "OVERLOAD"]))
    for roles in (SeriesRoles("time", ["load"]), guess_series_roles(table, range_marks=False)):
        assert np.isnan(extract_series(table, roles)[0].frame["load"].iloc[-1])


def test_channel_with_many_range_marks_stays_numeric():
    series = load_series(["1,5", "OL", "OVER", ">100", "2,5", "OL"])
    assert series.frame["load"].tolist() == [1.5, *[RANGE_MARK] * 3, 2.5, RANGE_MARK]


def test_text_with_a_range_word_is_not_a_channel():
    table = read_table(make_csv(["start", "over", "pause", "over"]))
    assert guess_series_roles(table).channels == ()
    with pytest.raises(InputError, match="does not hold numbers"):
        extract_series(table, SeriesRoles("time", ["load"], range_marks=True))


def test_frequent_lower_bound_is_a_reading_and_a_rare_upper_bound_is_an_alarm():
    series = load_series([*READINGS, *["<0.5"] * 30, ">100"])
    assert series.frame["load"].tolist()[20:] == [*[0.5] * 30, RANGE_MARK]
    assert any("30 cells at a detection limit" in note for note in series.notes)


def test_upper_bound_is_a_reading_only_if_it_recurs():
    assert load_series([*READINGS, *[">100"] * 30]).frame["load"].max() == RANGE_MARK
    assert load_series([*READINGS, *[">100", "3.5"] * 15]).frame["load"].max() == 100


def test_detection_limit_can_be_overridden():
    table = read_table(make_csv([*READINGS, *["<0.5"] * 30]))
    roles = replace(guess_series_roles(table), detection_limits={})
    assert extract_series(table, roles)[0].frame["load"].min() == -RANGE_MARK


def test_later_file_is_read_as_the_first_whatever_its_share_of_marks():
    assert load_later_values(READINGS, ["<0.5"] * 12) == [-RANGE_MARK] * 12
    assert load_later_values([*READINGS, *["<0.5"] * 30], ["<0.5", "OL"]) == [0.5, RANGE_MARK]


@pytest.mark.parametrize("reading_count", [2, 20])
def test_later_readings_and_bounds_are_converted_to_the_first_unit(reading_count):
    first = [f"{cell} s" for cell in READINGS[:reading_count]] + ["<0.5 s"] * 30
    assert load_later_values(first, ["200 ms", "<100 ms", "OL"]) == [0.2, 0.1, RANGE_MARK]
    assert load_later_values(first, ["200 ms", "300 ms"]) == [0.2, 0.3]


def test_range_marks_do_not_distort_column_ranges():
    frame = load_series([*READINGS, *["OL"] * 30, "-OL"]).frame
    assert get_column_ranges(frame) == {"load": (1.5, 20.5)}
    assert describe_out_of_range_columns({"load": (1.5, 20.5)}, frame) == []
