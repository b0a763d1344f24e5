"""Annotations as `GET /api/annotations` returns them."""

import json

import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.tables.marks.exchange import read_marks

TIMES = pd.date_range("2024-01-31", periods=9, freq="h")
START = TIMES[1].value // 10**6
MARK = {
    "id": 7,
    "newState": "",
    "time": START,
    "text": "backup",
    "tags": ["false-alarm"],
    "data": {},
}
ALERT = {"id": 8, "newState": "Alerting", "time": START, "tags": None, "data": {"values": {"A": 1}}}


def test_marks_are_read_beside_alert_states():
    reply = [ALERT, MARK, MARK | {"timeEnd": START + 3_600_000, "tags": ["db", "incident"]}]
    marks = read_marks(json.dumps(reply).encode(), TIMES)[""]
    assert marks[["start", "end", "kind"]].to_numpy().tolist() == [
        [TIMES[1], TIMES[1], "false_alarm"],
        [TIMES[1], TIMES[2], "incident"],
    ]


@pytest.mark.parametrize("reply", [[ALERT], [MARK, MARK | {"tags": ["deploy"]}]])
def test_an_annotation_without_a_kind_is_never_dropped_in_silence(reply):
    with pytest.raises(InputError, match="has no tag that says its kind"):
        read_marks(json.dumps(reply).encode(), TIMES)
