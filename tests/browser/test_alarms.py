import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing

import joblib
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from harness import alarms
from harness.alarm_page import (
    get_chart_range,
    get_trace_values,
    open_alarms_page,
    select_range,
    select_tab,
    wait_for_chart,
    wait_until_applied,
    zoom_to_range,
)
from harness.alarms import FAULT, HISTORY_ROWS, LATER_SPIKE, SPIKES, SimulatedOperator, encode_csv
from harness.app import download_file, wait_for_rerun, wait_until
from ldaad_core.demo.sensor import simulate_sensor
from ldaad_core.workspace.workspace import Workspace

MARKUP = '<img src="http://example.invalid/a.png"> ![](http://example.invalid/b.png)'
# The browser is in New York. Berlin's DST ends at row 1080, just before the third spike.
DATA = alarms.simulate_readings(zone="Europe/Berlin").rename(columns={"load": MARKUP})
DATA = DATA.drop(index=range(1700, 1760))
TIMES = DATA["time"]


@pytest.fixture(scope="module")
def workspace(server):
    return Workspace(server.directory)


@pytest.fixture(scope="module")
def dataset(workspace):
    content = encode_csv(DATA.loc[: HISTORY_ROWS - 1])
    dataset = alarms.add_series(workspace, content, options={"time_zone": "Europe/Berlin"})
    SimulatedOperator(workspace, dataset, MARKUP).update_scores()
    return dataset


@pytest.fixture
def operator(workspace, dataset):
    """Resets the series to no marks."""
    operator = SimulatedOperator(workspace, dataset, MARKUP)
    operator.send_command("restore", run=operator.series.origin.id)
    operator.update_scores()
    return operator


@pytest.fixture
def alarms_page(page, server, operator):
    open_alarms_page(page, server, operator.dataset)
    return page


def add_mark(page, row, key="f"):
    select_range(page, TIMES[row - 20], TIMES[row + 20])
    page.keyboard.press(key)


def list_marks(operator):
    return list(operator.series.marks.values())


def get_headline(page):
    return page.locator(".headline")


def get_thumbnails(page):
    return page.locator(".thumbnail")


def submit_file(page, dialog, button_name, content):
    page.get_by_role("button", name=dialog).click()
    file = {"name": "new.csv", "mimeType": "text/csv", "buffer": content}
    page.locator('input[type="file"]').set_input_files(file)
    page.get_by_role("dialog").get_by_role("button", name=button_name, exact=True).click()


def test_three_drags_silence_the_demo_with_a_restart_in_the_middle(page, server):
    truth = simulate_sensor()[1]
    flushes, fault = truth[truth["kind"] == "false_alarm"], truth.iloc[-1]
    page.goto(server.url)
    page.get_by_role("button", name="pump sensor").click()
    wait_for_chart(page)
    expect(page.locator(".choice")).to_be_in_viewport(ratio=1)
    day, margin = f"{fault['start'].day} Oct 2026", pd.Timedelta("2h")
    expect(page.locator(".event").first).not_to_contain_text(f"{day} {fault['start']:%H}:")

    for count, start in enumerate(flushes["start"][1:4], 1):
        if count == 2:
            server.kill()
        select_range(page, start - margin, start + margin)
        page.get_by_role("button", name="False alarm", exact=True).dispatch_event("click")
        if count == 2:
            expect(page.locator(".badge")).to_have_text("1 change not saved yet")
            server.start()
            page.reload()
            wait_for_chart(page)
        expect(page.locator(".mark.false_alarm:not(.unsaved)")).to_have_count(count)
    wait_until_applied(page)
    expect(get_headline(page)).to_contain_text(f"{len(flushes)} alarms silenced")
    expect(page.locator(".event.open").first).to_contain_text(f"{day} {fault['start']:%H}:")

    page.locator(".event.open").click()
    expect(page.locator(".event.open")).to_contain_text("more noise")
    expect(page.locator(".chosen")).to_contain_text("more noise")

    page.get_by_role("button", name="Export").click()
    scores = pd.read_csv(
        io.BytesIO(download_file(page, "Scores")), parse_dates=["time"], index_col=0
    )
    assert fault["start"] <= scores["ldaad_suppressed"].idxmax() <= fault["end"]
    assert not scores["ldaad_alarm"][flushes["start"]].any()


def test_guesses_unscored_rows_and_provisional_alarms_are_shown(page, server, workspace):
    frame = alarms.simulate_readings()[: SPIKES[2] + 50].rename(columns={"load": MARKUP})
    frame.loc[500:509, MARKUP] = -9999
    dataset = alarms.add_series(workspace, encode_csv(frame))
    SimulatedOperator(workspace, dataset, MARKUP).update_scores()
    open_alarms_page(page, server, dataset)
    notes = page.get_by_text("10 rows could not be scored")
    expect(notes).to_contain_text(re.compile("<img src.*-9999"))
    expect(notes).to_be_in_viewport()
    assert np.flatnonzero(np.isnan(get_trace_values(page, "score"))).tolist() == [*range(500, 510)]
    expect(page.locator(".provisional")).to_be_visible()
    page.locator(".event", has_text="provisional").click()
    expect(page.locator(".chosen")).to_have_text(re.compile("25 Oct.* · spike · provisional"))


def test_a_selection_in_the_repeated_hour_marks_its_rows_and_keeps_the_zoom(alarms_page, operator):
    assert np.isnan(get_trace_values(alarms_page, "value")).sum() in (
        1,
        2,
    )  # the missing hours are one break
    zoom_to_range(alarms_page, TIMES[1060], TIMES[1120])
    expect(alarms_page.locator(".xtick", has_text="02:00")).to_have_count(2)
    view, half_a_row = get_chart_range(alarms_page), pd.Timedelta("150s")
    select_range(alarms_page, TIMES[1085] - half_a_row, TIMES[1095] + half_a_row)
    alarms_page.get_by_label("Note").fill(MARKUP)
    alarms_page.get_by_role("button", name="False alarm", exact=True).click()
    expect(get_thumbnails(alarms_page)).to_have_count(len(SPIKES))
    (mark,) = list_marks(operator)
    assert (mark.start, mark.end, mark.note) == (TIMES[1085].value, TIMES[1095].value, MARKUP)

    expect(alarms_page.locator(".flag.silenced")).to_have_count(1)
    assert (
        max(get_trace_values(alarms_page, "suppressed"))
        < get_trace_values(alarms_page, "threshold")[0]
        < max(get_trace_values(alarms_page, "score"))
    )
    assert get_chart_range(alarms_page) == view
    alarms_page.get_by_label("Show p").check()
    expect(alarms_page.locator(".y9tick").first).to_be_visible()
    assert max(get_trace_values(alarms_page, "p")) > 0.5
    expect(alarms_page.locator(".event.silenced").first).to_contain_text(
        f"25 Oct 2026 02:25 CET (“{MARKUP}"
    )
    expect(alarms_page.locator(".row-name").first).to_have_text(MARKUP)
    alarms_page.reload()
    wait_for_chart(alarms_page)
    assert get_chart_range(alarms_page) == view


def test_a_silenced_event_is_marked_real_then_undone_and_restored(alarms_page, operator):
    before = get_headline(alarms_page).inner_text()
    add_mark(alarms_page, SPIKES[0])
    expect(get_thumbnails(alarms_page)).to_have_count(len(SPIKES))
    expect(get_headline(alarms_page)).to_have_text(re.compile(r"7 alarms silenced, \d+ remains?$"))
    expect(alarms_page.locator(".comparison")).to_contain_text("Later than the last mark")
    get_thumbnails(alarms_page).filter(has_text="29 Oct").get_by_role(
        "button", name="that is real"
    ).click()
    expect(get_headline(alarms_page)).to_contain_text("the incident still alarms")
    expect(alarms_page.locator(".event.incident")).to_contain_text("29 Oct")

    alarms_page.get_by_role("button", name="Undo").click()
    expect(alarms_page.locator(".event.incident")).to_have_count(0)
    alarms_page.keyboard.press("u")
    expect(get_headline(alarms_page)).to_have_text(before)
    wait_until_applied(alarms_page)
    select_tab(alarms_page, "Versions")
    version = alarms_page.locator(".version", has_text="2 marks").first
    version.get_by_role("button", name="Restore").click()
    expect(get_headline(alarms_page)).to_contain_text("the incident still alarms")
    assert sorted(mark.kind for mark in list_marks(operator)) == ["false_alarm", "incident"]


def test_the_keyboard_steps_through_alarms_and_marks_can_be_edited(alarms_page, operator):
    for key in ("ArrowDown", "ArrowDown", "ArrowUp"):
        alarms_page.keyboard.press(key)
    expect(alarms_page.locator(".event").first).to_have_attribute("aria-selected", "true")
    alarms_page.keyboard.press("i")
    select_tab(alarms_page, "Marks")
    alarms_page.get_by_role("button", name="Edit").click()
    form = alarms_page.locator(".editing")
    form.get_by_label("Note").fill("if unsure, ask")
    form.get_by_label("Start").fill("2026-10-21 10:00")
    form.get_by_label("End").fill("2026-10-21 10:30")
    form.get_by_role("button", name="Save").click()
    expect(alarms_page.locator(".listed-mark")).to_contain_text(
        re.compile("if unsure, ask.*Always alarms")
    )
    assert list_marks(operator)[0].start == pd.Timestamp("2026-10-21 08:00Z").value
    alarms_page.get_by_role("button", name="Remove").click()
    expect(alarms_page.locator(".panel")).to_contain_text("No marks yet")


def test_a_cluster_is_marked_in_one_action_and_the_threshold_can_be_set(alarms_page, operator):
    select_tab(alarms_page, "Look-alikes")
    cluster = alarms_page.locator(".family").first
    expect(cluster).to_contain_text("7 alarms that look alike")
    cluster.get_by_role("button", name="false alarms").click()
    expect(get_thumbnails(alarms_page)).to_have_count(len(SPIKES))
    select_tab(alarms_page, "Threshold")
    alarms_page.get_by_role("slider", name="Threshold").press("End")
    expect(alarms_page.locator(".reading")).to_contain_text("0 alarms, 0 a day")
    expect(get_headline(alarms_page)).to_contain_text("none remain")
    assert operator.series.threshold > operator.series.scored.score.max()


def test_a_reload_in_mid_fine_tune_loses_no_mark(alarms_page, operator):
    add_mark(alarms_page, SPIKES[0])
    alarms_page.wait_for_function("document.querySelector('.desk').dataset.state === 'busy'")
    add_mark(alarms_page, FAULT, "i")
    alarms_page.reload()
    expect(get_headline(alarms_page)).to_contain_text(
        re.compile("7 alarms silenced.*incident still alarms")
    )
    assert len(list_marks(operator)) == 2


def test_a_failed_save_is_reported_and_retried(alarms_page, operator, server):
    trigger = "BEFORE INSERT ON marks BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
    with closing(sqlite3.connect(server.directory / "records.sqlite")) as database:
        database.execute(f"CREATE TRIGGER full {trigger}")
        add_mark(alarms_page, SPIKES[0])
        expect(alarms_page.locator(".alert")).to_contain_text("Not saved")
        expect(alarms_page.locator(".badge")).to_have_text("1 change not saved yet")
        assert not list_marks(operator)
        database.execute("DROP TRIGGER full")
    wait_until_applied(alarms_page)
    assert len(list_marks(operator)) == 1


def test_two_operators_see_each_others_marks(alarms_page, new_page, server, operator):
    other_page = new_page(timezone_id="Asia/Tokyo")
    open_alarms_page(other_page, server, operator.dataset)
    other_page.get_by_label("Your name").fill("second operator")
    other_page.keyboard.press("Enter")
    wait_for_rerun(other_page)
    select_range(alarms_page, TIMES[SPIKES[0] - 20], TIMES[SPIKES[0] + 20])
    add_mark(other_page, FAULT, "i")
    alarms_page.keyboard.press("f")
    for page in (alarms_page, other_page):
        expect(get_headline(page)).to_contain_text(re.compile("7 alarms silenced.*incident still"))
    select_tab(alarms_page, "Marks")
    expect(alarms_page.locator(".listed-mark.incident")).to_contain_text("second operator")
    alarms_page.keyboard.press("u")
    expect(get_thumbnails(other_page)).to_have_count(0)
    assert [mark.author for mark in list_marks(operator)] == ["second operator"]


def test_imported_marks_apply_to_appended_data_and_are_exported(alarms_page, operator):
    start, end = TIMES[SPIKES[0] - 5], TIMES[SPIKES[0] + 5]
    submit_file(
        alarms_page, "Import marks", "Import", f"start,end,kind\n{start},{end},false_alarm".encode()
    )
    expect(get_thumbnails(alarms_page)).to_have_count(len(SPIKES))
    submit_file(alarms_page, "Append data", "Append", encode_csv(DATA.loc[HISTORY_ROWS:]))
    expect(get_thumbnails(alarms_page)).to_have_count(len(SPIKES) + 1)
    expect(
        get_thumbnails(alarms_page).filter(has_text=f"{TIMES[LATER_SPIKE].day} Nov")
    ).to_have_count(1)

    alarms_page.get_by_role("button", name="Export").click()
    assert (
        json.loads(download_file(alarms_page, "Grafana annotations"))[0]["time"]
        == start.value // 10**6
    )
    assert b"<TimeSeries" in download_file(alarms_page, "Label Studio config")
    events = pd.read_csv(io.BytesIO(download_file(alarms_page, "Alarm events")))
    assert (events["status"] == "silenced").sum() == len(SPIKES) + 1
    assert (
        "model.json" in zipfile.ZipFile(io.BytesIO(download_file(alarms_page, "Model"))).namelist()
    )


def test_the_fleet_lists_the_worst_first_and_a_series_can_be_trained_on_a_range(
    page, server, workspace
):
    short_series, long_series = (
        alarms.simulate_readings(1)[:700],
        alarms.simulate_readings(2)[:1200],
    )
    long_series = long_series.assign(label=(long_series.index == SPIKES[1]).astype(int))
    fleet = pd.concat({"calm": short_series.assign(label=0), MARKUP: long_series}, names=["sensor"])
    operator = SimulatedOperator(
        workspace, alarms.add_series(workspace, encode_csv(fleet.reset_index(level=0))), MARKUP
    )
    with joblib.parallel_config("sequential"):
        operator.update_scores()
    page.goto(f"{server.url}/alarms?dataset={operator.dataset.id}")
    expect(page.locator("tr.series th")).to_have_text([MARKUP, "calm"])
    page.locator("tr.series").first.click()
    page.get_by_role("button", name="Mark as real").click()
    expect(page.locator(".event.incident")).to_have_count(1)

    page.get_by_role("button", name="Advanced").click()
    page.get_by_role("textbox", name="Train until").fill("2026-10-22 07:00")
    page.get_by_role("button", name="Train again").click()
    wait_until(lambda: operator.series.origin.parameters.end == "2026-10-22 07:00")
    page.get_by_role("button", name="All series").click()
    expect(page.locator("tr.series")).to_have_count(2)
