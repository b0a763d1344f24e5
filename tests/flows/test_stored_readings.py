"""A stored dataset keeps its rows and series names, on both databases."""

import codecs
import json
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.alarms.uploads.appends import commit_append, preview_append
from ldaad_core.flows.alarms.uploads.sources import read_sources
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.classes import extract_classes
from ldaad_core.tables.roles.series import SeriesRoles, guess_series_roles
from ldaad_core.ui.downloads import add_byte_order_mark
from ldaad_core.workspace import schema
from ldaad_core.workspace.backup import restore_backup
from ldaad_core.workspace.workspace import Workspace
from tests.support import releases
from tests.support.databases import backend_workspace, database_url, postgres  # noqa: F401

# Version 1 of the reader takes the dashes for row 0.
DASHES = b"load,flow\n-,-\n1.5,2\n2.5,9\n3.5,4\n"


def add_series(workspace, content):
    dataset = datasets.add_file(workspace, "series", content)
    roles = guess_series_roles(datasets.read_dataset(workspace, dataset))
    return datasets.confirm_series(workspace, dataset, roles)


def make_reply(host, start):
    values = [[1706695200 + 60 * index, str(index % 3)] for index in range(start, start + 5)]
    result = [{"metric": {"__name__": "load", "host": host}, "values": values}]
    return json.dumps({"status": "success", "data": {"result": result}}).encode()


def set_reader_version(workspace, version):
    with workspace.database.begin_transaction() as connection:
        connection.execute(schema.uploads.update().values(reader_version=version))


def test_the_migration_pins_confirmed_datasets(tmp_path, database_url):  # noqa: F811
    with closing(restore_backup(releases.MINIMAL_BACKUP, tmp_path, database_url)) as workspace:
        [old, *_] = workspace.datasets.list_datasets("alarms")
        new = datasets.add_file(workspace, "new.csv", DASHES)
    with closing(Workspace(tmp_path, database_url=database_url)) as workspace:
        versions = [
            workspace.datasets.list_uploads(entry.id)[0].reader_version for entry in (old, new)
        ]
    assert versions == [1, 2]


def test_rows_keep_their_index_under_a_newer_reader(workspace):
    dataset = datasets.add_file(workspace, "old.csv", DASHES)
    assert len(datasets.read_dataset(workspace, dataset).frame) == 3
    set_reader_version(workspace, 1)
    dataset = datasets.confirm_series(workspace, dataset, SeriesRoles(None, ("load",)))
    preview = preview_append(workspace, dataset, "later.csv", DASHES.replace(b".5", b".25"))
    commit_append(workspace, dataset, preview)
    np.testing.assert_equal(
        read_sources(workspace, dataset).series["load"].frame["load"].to_numpy(),
        [np.nan, 1.5, 2.5, 3.5, np.nan, 1.25, 2.25, 3.25],
    )


def test_a_reply_with_one_series_keeps_its_identity_on_append(workspace):
    dataset = add_series(workspace, make_reply("a", 0))
    for host in "ab":
        commit_append(
            workspace, dataset, preview_append(workspace, dataset, host, make_reply(host, 5))
        )
    series = read_sources(workspace, dataset).series
    assert {name: len(data.frame) for name, data in series.items()} == {
        'load{host="a"}': 10,
        'load{host="b"}': 5,
    }


def test_a_series_stored_without_its_name_refuses_another_host(workspace):
    dataset = datasets.add_file(workspace, "a.json", make_reply("a", 0))
    workspace.datasets.redefine(
        dataset.id, {}, "alarms", asdict(SeriesRoles("timestamp", ["value"]))
    )
    dataset = workspace.datasets.get(dataset.id)
    assert preview_append(workspace, dataset, "a", make_reply("a", 5)).added_row_count == 5
    with pytest.raises(InputError, match='host="b"'):
        preview_append(workspace, dataset, "b", make_reply("b", 5))


def test_names_with_nul_or_of_any_length_are_stored(backend_workspace):  # noqa: F811
    stem = np.random.default_rng(0).bytes(5000).hex()  # Incompressible, so it cannot be indexed.
    names = ["a\0b", f"{stem}1", f"{stem}2"]
    rows = "".join(f"{name},2024-01-0{day},{day}.5\n" for name in names for day in (1, 2, 3))
    content = f"series,time,value\n{rows}".encode()
    dataset = add_series(backend_workspace, content)
    series_names = list(read_sources(backend_workspace, dataset).series)
    assert len(series_names) == 3
    for name in [*series_names, extract_classes(read_table(content), "series")[0][0]]:
        run = backend_workspace.runs.add(dataset.id, "train", {}, series=name, author="")
        backend_workspace.settings.set(dataset.id, f"threshold:{name}", 2.5)
        assert backend_workspace.runs.get(run.id).series == name


def test_a_downloaded_csv_is_marked_as_utf8_and_reads_back():
    frame = pd.DataFrame({"site": ["Köln", "-", "-A1"], "count": [1, 2, 3]})
    content = add_byte_order_mark(write_frame(frame, "csv"), "table.csv")
    assert content == codecs.BOM_UTF8 + "site,count\nKöln,1\n-,2\n'-A1,3\n".encode()
    pd.testing.assert_frame_equal(read_table(content).frame, frame)
    assert add_byte_order_mark(b"PK\xff", "table.xlsx") == b"PK\xff"
