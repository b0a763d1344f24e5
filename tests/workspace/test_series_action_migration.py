"""Mark logs of schema revision 0001, which stored no action types, give undo stacks."""

from contextlib import closing
from dataclasses import replace

from harness.alarms import SimulatedOperator
from ldaad_core.flows.alarms.view import AlarmView
from ldaad_core.workspace import schema
from ldaad_core.workspace.backup import restore_backup
from ldaad_core.workspace.records import Mark, generate_id
from ldaad_core.workspace.workspace import Workspace
from tests.support import releases

FIRST_TABLES = {"datasets", "uploads", "runs", "decisions", "marks", "settings"}


def list_notes(operator):
    return sorted(mark.note for mark in AlarmView(operator.series).marks.values())


def test_the_marks_of_release_0_1_0_can_be_undone(tmp_path, database_url):
    with closing(restore_backup(releases.MINIMAL_BACKUP, tmp_path, database_url)) as workspace:
        operator = SimulatedOperator(workspace, workspace.datasets.list_datasets("alarms")[0])
        mark_counts = []
        while operator.find_undo_target("undo"):
            operator.undo_action()
            mark_counts.append(len(list_notes(operator)))
        assert mark_counts == [3, 2, 1, 0]


def test_the_marks_of_release_0_1_0_have_the_scope_auto(tmp_path, database_url):
    with closing(restore_backup(releases.MINIMAL_BACKUP, tmp_path, database_url)) as workspace:
        [dataset] = workspace.datasets.list_datasets("alarms")
        assert [mark.scope for mark in workspace.marks.read(dataset.id)] == ["auto"] * 4


def test_undos_and_restores_are_not_attributed_to_the_marks_author(tmp_path, database_url):
    with closing(restore_backup(releases.MINIMAL_BACKUP, tmp_path, database_url)) as workspace:
        [dataset] = workspace.datasets.list_datasets("alarms")
        start, end = SimulatedOperator(workspace, dataset).series.scored.times[[10, 20]].tolist()
        first = Mark("load", start, end, "incident", "root", "a", created="2026-11-01")
        second = replace(first, id=generate_id(), action=generate_id(), note="b")
        edited = replace(
            first, action=generate_id(), author="editor", note="c", created="2026-11-02"
        )
        removed = replace(second, action=generate_id(), removed=True, created="2026-11-03")
        undo_of_edit = replace(first, action=generate_id())
        restore_id = generate_id()
        restored = [replace(edited, action=restore_id), replace(second, action=restore_id)]
        last = replace(first, id=generate_id(), action=generate_id(), note="d")
        log = [first, second, edited, removed, undo_of_edit, *restored, last]
        workspace.marks.append(dataset.id, log)
        with workspace.database.begin_transaction() as connection:
            for table in reversed(schema.metadata.sorted_tables):
                if table.name not in FIRST_TABLES:
                    table.drop(connection)
            connection.exec_driver_sql("ALTER TABLE marks DROP COLUMN scope")
            connection.exec_driver_sql("ALTER TABLE uploads DROP COLUMN reader_version")
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")

    with closing(Workspace(tmp_path, database_url=database_url)) as workspace:
        records = workspace.series_actions.read(dataset.id, "load")[-7:]
        assert [(record.type, record.author, record.target) for record in records] == [
            ("mark", "root", None),
            ("mark", "root", None),
            ("edit", "editor", None),
            ("remove", "root", None),
            ("undo", "editor", edited.action),
            ("restore", "", None),
            ("mark", "root", None),
        ]
        assert (
            SimulatedOperator(workspace, dataset, author="root").find_undo_target("undo").action
            == last.action
        )
        assert (
            SimulatedOperator(workspace, dataset, author="editor").find_undo_target("undo") is None
        )

        # An undo in a 0.1.0 outbox arrives under the browser's new default name.
        operator = SimulatedOperator(workspace, dataset, author="reviewer 1a2b3c")
        operator.send_command("undo", target=last.action)
        assert list_notes(operator) == ["", "b", "c", "the daily backup"]
