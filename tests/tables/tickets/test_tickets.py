import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldaad_core.errors import AmbiguousInput, InputError, UnknownDevices
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.tickets.correction import write_corrected_tickets
from ldaad_core.tables.tickets.labelling import label_readings

HEADER = "device,start,end,label,note\n"
TIMES = pd.date_range("2024-03-15 10:00", periods=6, freq="h")


def create_readings(times=TIMES, devices=("p1", "p2"), **options):
    rows = [(device, str(time), 1.5) for device in devices for time in times]
    frame = pd.DataFrame(rows, columns=["device", "time", "heat"])
    return read_table(frame.to_csv(index=False).encode(), **options)


def apply_tickets(lines, readings=None, header=HEADER, skip_unknown_devices=False, **options):
    tickets = read_table((header + lines).encode(), **options)
    return label_readings(readings or create_readings(), tickets, None, None, skip_unknown_devices)


def abbreviate_labels(table):
    """The first letter of each row's label, and a dot for normal."""
    return "".join("." if name == "normal" else name[0] for name in table.frame["ldaad_given"])


def expand_labels(text):
    return pd.Series([{".": "normal", "l": "leak", "j": "jam", "x": None}[key] for key in text])


def test_both_bounds_are_inclusive_and_the_text_is_a_column():
    table, _ = apply_tickets("p2,2024-03-15 11:00,2024-03-15 13:00,leak,seal worn\n")
    assert abbreviate_labels(table) == "......" + ".lll.."
    assert table.frame["ldaad_ticket"].dropna().tolist() == ["seal worn"] * 3


def test_other_column_names_and_spellings_give_the_same_labels():
    header = "Ticket ID;Machine;Start time;End time;Fault;Status\n"
    table, _ = apply_tickets(
        "T-1;P2 ;15.03.2024 11:00;15.03.2024 13:00;leak;closed\n", None, header
    )
    assert abbreviate_labels(table) == "......" + ".lll.."
    assert table.frame["ldaad_ticket"][7] == "T-1 · closed"


def test_an_end_without_a_clock_time_includes_its_day():
    readings = create_readings(pd.date_range("2024-03-15", periods=6, freq="12h"), ["p1"])
    table, _ = apply_tickets("p1,2024-03-16,2024-03-16,leak,\n", readings)
    assert abbreviate_labels(table) == "..ll.."
    table, _ = apply_tickets("p1,2024-03-15 12:00,2024-03-16 00:00,leak,\n", readings)
    assert abbreviate_labels(table) == ".ll..."


def test_a_date_and_a_clock_in_two_columns_are_one_time():
    lines = "".join(f"2024-03-15,{hour}:00,1.5\n" for hour in range(10, 14))
    readings = read_table(f"date,time,heat\n{lines}".encode())
    table, _ = apply_tickets("p1,2024-03-15 11:00,2024-03-15 12:00,leak,\n", readings)
    assert abbreviate_labels(table) == ".ll."


def test_the_instant_between_adjacent_tickets_goes_to_the_later_one():
    table, _ = apply_tickets(
        "p1,2024-03-15 12:00,2024-03-15 13:00,jam,\np1,2024-03-15 10:00,2024-03-15 12:00,leak,\n"
    )
    assert abbreviate_labels(table) == "lljj.." + "......"


@pytest.mark.parametrize(
    ("zone", "suffix", "expected"),
    [("UTC", "", "ll...."), (None, "+01:00", "..ll.."), ("Europe/Berlin", "", ".ll...")],
)
def test_a_zone_that_only_one_file_has_is_asked_for(zone, suffix, expected):
    readings = create_readings(TIMES.tz_localize(zone), ["p1"])
    start, end = {"UTC": (11, 12), None: (12, 13), "Europe/Berlin": (11, 12)}[zone]
    lines = f"p1,2024-03-15 {start}:00{suffix},2024-03-15 {end}:00{suffix},leak,\n"
    with pytest.raises(AmbiguousInput) as error:
        apply_tickets(lines, readings)
    assert error.value.option == "time_zone"
    assert (
        abbreviate_labels(apply_tickets(lines, readings, time_zone="Europe/Berlin")[0]) == expected
    )


def test_offsets_are_compared_as_instants():
    readings = create_readings(TIMES.tz_localize("UTC"), ["p1"])
    table, _ = apply_tickets("p1,2024-03-15T06:00-05:00,2024-03-15T07:00-05:00,leak,\n", readings)
    assert abbreviate_labels(table) == ".ll..."


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("p1,2024-03-15 11:30,2024-03-15 14:00,jam,", "contradict.*row 2 .*row 3 .*'p1'"),
        ("p9,2024-03-15 11:00,2024-03-15 12:00,jam,", "unknown device.*'p9'.*row 3.*'p1'"),
        ("p2,2024-03-15 13:00,2024-03-15 12:00,jam,", "row 3 lies before its start"),
        ("p2,2024-03-15 13:00,,jam,a", "row 3 has nothing in column 'end'"),
        ("p2,2024-03-15 13:00,2024-03-15 14:00,,a", "row 3 has nothing in column 'label'"),
        (",2024-03-15 13:00,2024-03-15 14:00,jam,a", "row 3 has nothing in column 'device'"),
        ("p2,2024-03-15 13:00,ongoing,jam,", "'ongoing'.*row 3 must be a time"),
    ],
)
def test_an_invalid_ticket_is_named(line, message):
    with pytest.raises(InputError, match=message):
        apply_tickets(f"p1,2024-03-15 10:00,2024-03-15 12:00,leak,a\n{line}\n")


def test_tickets_of_another_period_or_without_devices_are_refused():
    with pytest.raises(InputError, match="No ticket covers a reading"):
        apply_tickets("p1,2023-03-15 10:00,2023-03-15 12:00,leak,\n")
    with pytest.raises(InputError, match="several devices in column 'device'"):
        apply_tickets("2024-03-15 10:00,2024-03-15 12:00,leak\n", header="start,end,label\n")


def test_overlaps_with_one_label_and_skipped_devices_are_noted():
    lines = "".join(
        f"{device},2024-03-15 {start}:00,2024-03-15 {start + 2}:00,leak,\n"
        for device, start in [("p1", 10), ("p1", 11), ("p9", 10)]
    )
    with pytest.raises(UnknownDevices):
        apply_tickets(lines)
    table, _ = apply_tickets(lines, skip_unknown_devices=True)
    assert abbreviate_labels(table) == "llll.." + "......"
    assert "overlap" in str(table.notes) and "'p9'" in str(table.notes)


def test_corrected_tickets_keep_their_text_and_their_notation():
    lines = (
        "p1,15.03.2024 09:30,15.03.2024 11:30,leak,extended\n"
        "p1,15.03.2024 14:00,15.03.2024 15:00,leak,false\n"
        "p2,15.03.2024 10:00,15.03.2024 12:30,leak,split\n"
        "p2,20.03.2024 10:00,20.03.2024 12:00,jam,later\n"
    )
    table, assignment = apply_tickets(lines)
    content = write_corrected_tickets(table, assignment, expand_labels("xll..." + "ljj..l"), "csv")
    assert content.decode() == HEADER + (
        "p1,15.03.2024 09:30,15.03.2024 12:00,leak,extended\n"
        "p2,15.03.2024 10:00,15.03.2024 10:00,leak,split\n"
        "p2,15.03.2024 11:00,15.03.2024 12:30,jam,split\n"
        "p2,20.03.2024 10:00,20.03.2024 12:00,jam,later\n"
        "p2,15.03.2024 15:00,15.03.2024 15:00,leak,\n"
    )
    unchanged = write_corrected_tickets(table, assignment, table.frame["ldaad_given"], "csv")
    assert unchanged.decode() == HEADER + lines
    all_normal = write_corrected_tickets(table, assignment, expand_labels("." * 12), "csv")
    assert pd.read_csv(io.BytesIO(all_normal))["note"].tolist() == ["later"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    cuts=st.lists(st.integers(0, 10), min_size=2, max_size=5, unique=True).map(sorted),
    final=st.text(".lj", min_size=12, max_size=12).filter(lambda text: text != "." * 12),
    zone=st.sampled_from([None, "Europe/Berlin"]),
    file_format=st.sampled_from(["csv", "parquet", "xlsx", "jsonl"]),
)
def test_corrected_tickets_give_the_final_labels(cuts, final, zone, file_format):
    times = TIMES.tz_localize(zone)
    bounds = pd.Series(times[0] + pd.to_timedelta(np.array([0, *cuts[1:]]) * 30, "min"))
    tickets = pd.DataFrame({"device": "p1", "start": bounds[:-1], "end": bounds.shift(-1)[:-1]})
    tickets = tickets.assign(label=np.resize(["leak", "jam"], len(tickets)), number=7)
    readings = create_readings(times)
    table, assignment = label_readings(readings, read_table(write_frame(tickets, file_format)))
    content = write_corrected_tickets(table, assignment, expand_labels(final), file_format)
    corrected = read_table(content)
    assert abbreviate_labels(label_readings(readings, corrected)[0]) == final
    assert corrected.header == list(tickets)
