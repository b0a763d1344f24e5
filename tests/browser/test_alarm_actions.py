"""The Alarms component: undo and redo, typed text, colleagues' changes and server restarts."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.alarm_page import (
    get_chart_range,
    open_alarms_page,
    select_range,
    select_tab,
    wait_for_chart,
    wait_until_applied,
)
from harness.alarms import (
    FAULT,
    HISTORY_ROWS,
    SPIKES,
    SimulatedOperator,
    add_series,
    encode_csv,
    simulate_readings,
)
from harness.app import wait_for_rerun, wait_until
from ldaad_core.workspace.records import generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support.appends import append_file

DATA = simulate_readings().assign(label=0).drop(index=range(1600, 1800))
DATA.loc[FAULT - 4 : FAULT + 4, "label"] = 1
TIMES = simulate_readings()["time"]
FILL_LOCAL_STORAGE = """() => {
    for (let size = 2 ** 22, index = 0; size >= 1; index++) {
        try { localStorage.setItem(index, "x".repeat(size)); } catch { size /= 2; }
    }
}"""


@pytest.fixture(scope="module")
def dataset(server):
    workspace = Workspace(server.directory)
    dataset = add_series(workspace, encode_csv(DATA.loc[: HISTORY_ROWS - 1]))
    SimulatedOperator(workspace, dataset).update_scores()
    return dataset


@pytest.fixture
def colleague(server, dataset):
    """Resets the series to no marks and the model's own threshold."""
    colleague = SimulatedOperator(Workspace(server.directory), dataset, author="second operator")
    colleague.send_command("restore", run=colleague.series.origin.id)
    return colleague


@pytest.fixture
def alarms_page(page, server, colleague):
    open_alarms_page(page, server, colleague.dataset)
    return page


def get_marks(operator):
    return sorted(operator.series.marks.values(), key=lambda mark: mark.start)


def get_button(page, name):
    return page.get_by_role("button", name=name)


def select_rows(page, row, radius=20):
    select_range(page, TIMES[row - radius], TIMES[row + radius])


def add_mark(page, row):
    select_rows(page, row)
    page.keyboard.press("f")


def test_undo_names_its_target_and_a_double_click_undoes_one_step(alarms_page, colleague):
    page = alarms_page
    expect(get_button(page, "Undo")).to_be_disabled()
    for row in SPIKES[:2]:
        add_mark(page, row)
    wait_until_applied(page)
    page.reload()
    wait_for_chart(page)
    box = get_button(page, "Undo false alarm at 23 Oct").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    undo_button = get_button(page, "Undo false alarm at 22 Oct")
    undo_button.hover()
    page.mouse.down(click_count=2)  # the second click of a double click, after the server's answer
    page.mouse.up(click_count=2)
    wait_until_applied(page)
    assert len(get_marks(colleague)) == 1

    expect(page.get_by_title("Redo false alarm at 23 Oct")).to_be_enabled()
    page.keyboard.press("y")
    expect(page.locator(".mark.false_alarm")).to_have_count(2)
    select_tab(page, "Versions")
    page.locator(".version").last.get_by_role("button", name="Restore").click()
    expect(page.locator(".mark.false_alarm")).to_have_count(0)
    get_button(page, "Undo restore of version 1").click()
    expect(page.locator(".mark.false_alarm")).to_have_count(2)


def test_ignoring_known_incidents_needs_confirmation_and_can_be_undone(alarms_page, colleague):
    page, prompt = alarms_page, alarms_page.locator(".offer")
    get_button(prompt, "Ignore").dblclick()
    expect(prompt).to_contain_text("Ignore 1 known incident?")
    get_button(prompt, "Cancel").click()
    assert len(colleague.series.pending_incidents) == 1
    get_button(prompt, "Ignore").click()
    get_button(prompt, "Yes, ignore").click()
    expect(prompt).to_be_hidden()
    get_button(page, "Undo ignoring known incidents").click()
    expect(prompt).to_contain_text("The file lists 1 known incident.")


def test_a_form_keeps_its_text_through_rejections_and_redraws(alarms_page, colleague):
    page, form = alarms_page, alarms_page.locator(".editing")
    colleague.add_mark(SPIKES[0])
    select_tab(page, "Marks")
    get_button(page, "Edit").click()
    form.get_by_label("Start").fill("yesterday")
    form.get_by_label("Note").fill("nightly")
    get_button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("'yesterday' cannot be used")
    expect(form.get_by_label("Start")).to_have_value("yesterday")

    form.get_by_label("Start").fill("2026-10-22 08:00")
    form.get_by_label("Note").press("End")
    colleague.add_mark(SPIKES[1])
    colleague.send_command("edit", id=get_marks(colleague)[0].id, note="cron job")
    expect(page.locator(".listed-mark")).to_have_count(1)
    page.keyboard.type(" flush")
    select_tab(page, "Alarms")
    page.reload()
    select_tab(page, "Marks")
    get_button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("changed the note to “cron job”")
    get_button(form, "Save").click()
    expect(page.locator(".note")).to_have_text("nightly flush")

    get_button(page.locator(".listed-mark", has_text="nightly"), "Edit").click()
    form.get_by_label("Note").fill("weekly flush")
    colleague.send_command("remove", id=get_marks(colleague)[0].id)
    get_button(form, "Save").click()
    expect(form.get_by_role("alert")).to_contain_text("that mark has been removed")
    expect(form.get_by_label("Note")).to_have_value("weekly flush")


def test_a_note_and_a_threshold_are_kept_until_they_are_saved(alarms_page, colleague):
    page, note = alarms_page, alarms_page.get_by_label("Note")
    select_tab(page, "Threshold")
    page.get_by_label("Exact threshold").fill("7.5")
    colleague.add_mark(SPIKES[5], "incident")
    expect(page.locator(".mark.incident")).to_have_count(1)
    expect(page.get_by_label("Exact threshold")).to_have_value("7.5")

    select_rows(page, SPIKES[0])
    note.fill("backup")
    select_rows(page, SPIKES[1])
    expect(note).to_have_value("")
    select_rows(page, SPIKES[0], radius=30)
    expect(note).to_have_value("backup")

    select_rows(page, 1700)
    note.fill("outage")
    page.get_by_role("button", name="Real incident", exact=True).click()
    expect(page.locator(".alert")).to_contain_text(re.compile("holds no data.*“outage”"))
    select_rows(page, 1580)
    page.get_by_role("button", name="Real incident", exact=True).click()
    wait_until_applied(page)
    assert get_marks(colleague)[0].note == "outage"


def test_an_outbox_of_release_0_1_0_is_saved(page, server, colleague):
    spans = [[[str(TIMES[row - 5].value), str(TIMES[row + 5].value)]] for row in SPIKES[:2]]
    mark = {"type": "mark", "kind": "false_alarm"}
    undone_id = generate_id()
    outbox = [
        mark | {"note": "kept", "spans": spans[0]},
        mark | {"note": "undone", "spans": spans[1], "action": undone_id},
        {"type": "undo", "target": undone_id},
        {"type": "threshold", "value": 7},
    ]
    page.goto(server.url)
    for index, fields in enumerate(outbox):
        entry = {"series": "load", "action": generate_id(), "made": index} | fields
        key = f"ldaad:alarms:{colleague.dataset.id}:{entry['action']}"
        page.evaluate("item => localStorage.setItem(...item)", [key, json.dumps(entry)])
    open_alarms_page(page, server, colleague.dataset)
    wait_until_applied(page)
    assert [mark.note for mark in get_marks(colleague)] == ["kept"]
    assert colleague.series.threshold == 7


@pytest.mark.parametrize("navigation", ["page", "dialog"])
def test_actions_are_saved_after_a_restart_without_a_reload(
    alarms_page, colleague, server, navigation
):
    page = alarms_page
    page.evaluate(FILL_LOCAL_STORAGE)
    if navigation == "page":
        page.get_by_role("link", name="Start").click()
        expect(page.locator(".desk")).to_have_count(0)
        page.get_by_role("link", name="Alarms").click()
        wait_for_chart(page)
    # A hidden tab does not poll, so the last script run is the dialog's full run.
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    get_button(page, "Advanced").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    wait_for_rerun(page)
    server.kill()
    try:
        add_mark(page, SPIKES[0])
        expect(page.locator(".alert")).to_contain_text("not answering. Keep this tab open")
    finally:
        server.start()
    wait_until_applied(page)
    assert len(get_marks(colleague)) == 1


def test_with_local_storage_full_an_unsaved_mark_survives_leaving_the_page(alarms_page, colleague):
    page, database = alarms_page, colleague.workspace.database
    page.evaluate(FILL_LOCAL_STORAGE)
    trigger = "BEFORE INSERT ON marks BEGIN SELECT RAISE(ABORT, 'disk is full'); END"
    with database.begin_transaction() as connection:
        connection.exec_driver_sql(f"CREATE TRIGGER full {trigger}")
    add_mark(page, SPIKES[0])
    expect(page.locator(".alert")).to_contain_text("Keep this tab open")
    page.get_by_role("link", name="Start").click()
    expect(page.locator(".desk")).to_have_count(0)
    with database.begin_transaction() as connection:
        connection.exec_driver_sql("DROP TRIGGER full")
    page.get_by_role("link", name="Alarms").click()
    wait_until_applied(page)
    assert len(get_marks(colleague)) == 1


def test_an_open_page_follows_a_colleagues_append_and_delete(page, server):
    workspace = Workspace(server.directory)
    colleague = SimulatedOperator(
        workspace, add_series(workspace, encode_csv(DATA[:1000]), "fan.csv")
    )
    colleague.update_scores()
    open_alarms_page(page, server, colleague.dataset)
    add_mark(page, SPIKES[0])
    wait_until_applied(page)
    append_file(workspace, colleague.dataset, "new.csv", encode_csv(DATA[1000:1200]))
    wait_until(lambda: get_chart_range(page)[1] == TIMES[1199].value / 1e6)
    wait_until_applied(page)

    workspace.datasets.delete(colleague.dataset.id)
    expect(page.get_by_text("deleted").first).to_be_visible()
    expect(page.get_by_text("Saved", exact=True)).to_have_count(0)
