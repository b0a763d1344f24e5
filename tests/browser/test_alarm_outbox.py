"""The alarm panel's outbox in a browser that several accounts share."""

import json

from harness.alarm_page import open_alarms_page, wait_until_applied
from harness.alarms import (
    HISTORY_ROWS,
    SPIKES,
    SimulatedOperator,
    add_series,
    encode_csv,
    simulate_readings,
)
from ldaad_core.workspace.records import generate_id
from ldaad_core.workspace.workspace import Workspace


def test_an_entry_of_another_account_stays_unsent_in_local_storage(page, server):
    workspace, readings = Workspace(server.directory), simulate_readings()
    dataset = add_series(workspace, encode_csv(readings[:HISTORY_ROWS]))
    SimulatedOperator(workspace, dataset).update_scores()
    page.goto(f"{server.url}/_stcore/health")
    keys = {}
    # Without OIDC, the page's own account id is empty.
    for index, (note, account_id) in enumerate({"foreign": "colleague", "own": ""}.items()):
        span = [str(readings["time"][SPIKES[index] + offset].value) for offset in (-5, 5)]
        entry = {"type": "mark", "kind": "false_alarm", "note": note, "spans": [span]}
        entry |= {"series": "load", "action": generate_id(), "made": index, "account": account_id}
        keys[note] = f"ldaad:alarms:{dataset.id}:{entry['action']}"
        page.evaluate("item => localStorage.setItem(...item)", [keys[note], json.dumps(entry)])

    open_alarms_page(page, server, dataset)
    wait_until_applied(page)

    assert [mark.note for mark in workspace.marks.read(dataset.id)] == ["own"]
    stored_keys = page.evaluate("Object.keys(localStorage)")
    assert keys["foreign"] in stored_keys
    assert keys["own"] not in stored_keys
