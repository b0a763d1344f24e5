import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.errors import InputError
from ldaad_core.flows import datasets
from ldaad_core.flows.review.decision_state import RowStatus
from ldaad_core.flows.review.exports import export_review
from ldaad_core.flows.review.identifiers import RowIdentifiers
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.flows.table_updates import appends, imports, versions
from ldaad_core.flows.table_updates.assembly import TicketOptions, assemble_table, mark_ticket_files
from ldaad_core.flows.uploads import SourceFile
from ldaad_core.jobs.worker import execute_run
from ldaad_core.tables.export.writer import write_frame, write_table
from ldaad_core.tables.joining.row_matching import NO_ROW, match_rows
from ldaad_core.tables.reader import read_table
from ldaad_core.tables.roles.labelled import guess_roles
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.workspace.records import Decision, generate_id
from tests.support.tickets import simulate_ticketed_readings

TABLE, TRUTH = simulate_noisy_table(300)
FIRST_WEEK, SECOND_WEEK = TABLE[:200], TABLE[200:]
REVIEW_COLUMNS = [f"ldaad_{name}" for name in ("label", "decision", "reviewer", "comment")]


def create_file(frame, name="new.csv"):
    return SourceFile(name, write_frame(frame, name.partition(".")[2]))


def get_other_label(row):
    return "jam" if TABLE["label"][row] != "jam" else "leak"


def record_decision(context, row, verdict, label=None, author="ana", **fields):
    fields = {"seen": len(context.state.entries)} | fields
    entry = Decision(row, verdict, generate_id(), author, label, **fields)
    context.save_entries([entry])
    return entry


def read_export(context, part="table"):
    return pd.read_csv(io.BytesIO(export_review(context, part, "csv")), dtype=str)


def get_review_by_id(context):
    return read_export(context).set_index("id")[REVIEW_COLUMNS].sort_index().fillna("")


def append_files(registry, record, *files, **options):
    preview = appends.preview_append(registry, record, files, **options)
    appends.commit_append(registry.workspace, preview)
    return preview


@pytest.fixture
def registry(workspace):
    return ReviewRegistry(workspace)


@pytest.fixture
def record(workspace):
    return add_table(workspace, FIRST_WEEK)


@pytest.fixture
def context(registry, record):
    """Rows 1 to 5 are relabelled, confirmed, excluded, unsure and commented; row 6 is undone."""
    context = registry.open_context(record)
    record_decision(context, 1, "exclude", author="ben")
    record_decision(context, 1, "relabel", get_other_label(1))
    record_decision(context, 2, "reject", TABLE["label"][2], author="ben")
    record_decision(context, 3, "exclude")
    record_decision(context, 4, "unsure")
    record_decision(context, 5, "comment", comment="=check; the seal")
    record_decision(context, 6, "undo", undoes=record_decision(context, 6, "exclude").action)
    return context


def test_an_append_keeps_decisions_and_the_next_run_queues_the_new_suspects(
    workspace, registry, record, context
):
    create_review_session(workspace, record, registry)
    before = get_review_by_id(context)
    # Its class sorts first, and its spelling of "ok" becomes the most common one.
    extra = pd.concat(
        [TABLE[TABLE["label"] == "ok"].assign(label="OK"), TABLE[:9].assign(label="Air")]
    )
    extra = extra.assign(id="x" + extra["id"] + extra["label"], flow=extra["flow"] + 0.01)
    files = create_file(TABLE[150:].iloc[:, ::-1], "b.xlsx"), create_file(extra, "c.parquet")
    preview = append_files(registry, record, *files)
    assert (preview.added_row_count, preview.repeated_row_count) == (100 + len(extra), 50)

    waiting = registry.open_session(record)
    assert waiting.dataset.classes == ["jam", "leak", "ok", "Air"]
    assert waiting.dataset.reading_key == context.dataset.reading_key
    assert max(waiting.ranker.iterate_open_rows()) < 200 and waiting.lease_cards("b", "a", "queue")
    assert get_review_by_id(waiting.context).loc[before.index].equals(before)
    assert read_export(waiting.context)["id"].tolist() == [*TABLE["id"], *extra["id"]]

    execute_run(workspace, appends.add_follow_up_run(workspace, record.id, record.id, "ana"))
    queued_rows = set(registry.open_session(record).ranker.iterate_open_rows())
    wrong_rows = {row for row in range(200, 300) if TABLE["label"][row] != TRUTH[row]}
    assert wrong_rows and wrong_rows <= queued_rows


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (SECOND_WEEK.drop(columns="flow"), "lacks 'flow'"),
        (SECOND_WEEK.assign(extra=1), "also has 'extra'"),
        (SECOND_WEEK.assign(flow="high"), "'flow' holds text"),
        (FIRST_WEEK[:50], "all of these rows already"),
    ],
)
def test_an_unsuitable_file_is_not_appended(workspace, registry, record, frame, message):
    with pytest.raises(InputError, match=message):
        append_files(registry, record, create_file(frame))
    assert len(workspace.datasets.list_uploads(record.id)) == 1


def test_a_preview_warns_of_known_ids_and_expires(workspace, registry, record):
    preview = appends.preview_append(registry, record, [create_file(FIRST_WEEK[:3].assign(flow=1))])
    assert "corrected version" in preview.warnings[0]
    append_files(registry, record, create_file(SECOND_WEEK))
    with pytest.raises(InputError, match="Nothing was changed"):
        appends.commit_append(workspace, preview)


def test_the_last_file_is_removable_until_its_rows_have_decisions(
    workspace, registry, record, context
):
    append_files(registry, record, create_file(SECOND_WEEK))
    appends.remove_last_file(registry, record, workspace.datasets.list_uploads(record.id)[-1].id)
    restored = registry.open_context(record)
    assert get_review_by_id(restored).equals(get_review_by_id(context))
    assert restored.dataset.reading_key != context.dataset.reading_key
    append_files(registry, record, create_file(SECOND_WEEK))
    record_decision(registry.open_context(record), 250, "exclude")
    with pytest.raises(InputError, match="cannot be removed"):
        appends.remove_last_file(
            registry, record, workspace.datasets.list_uploads(record.id)[-1].id
        )


def test_files_in_different_notations_export_as_one_readable_table():
    files = [
        SourceFile("a.csv", b"day;delay;on\n25.03.2024;1,5 s;true\n26.03.2024;2,5 s;false\n"),
        SourceFile("b.csv", b"delay,day,on\n250.5 ms,03/27/2024,\n"),
        SourceFile("c.csv", b"delay,day,on\nn/a,28.03.2024,true\n"),
    ]
    table = assemble_table(files).table
    for frame in (table.frame, read_table(write_table(table, pd.DataFrame(), "csv")).frame):
        np.testing.assert_allclose(frame["delay"], [1.5, 2.5, 0.2505, np.nan])
        assert frame["day"].dt.day.tolist() == [25, 26, 27, 28]
        assert frame["ldaad_file"].tolist() == ["a.csv", "a.csv", "b.csv", "c.csv"]


def test_several_files_of_a_series_must_agree(workspace):
    readings = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=300, freq="h")})
    readings["load"] = np.sin(np.arange(300)).round(3)
    for later, is_valid in ((readings[200:], True), (readings[100:].assign(load=2.5), False)):
        plan = datasets.plan_dataset([create_file(readings[:200]), create_file(later)])
        record, table = datasets.add_planned_dataset(workspace, plan), plan.table
        if is_valid:
            assert datasets.confirm_series(workspace, record, guess_series_roles(table)).job
        else:
            with pytest.raises(InputError, match="other values than an earlier file at 100 times"):
                datasets.confirm_series(workspace, record, guess_series_roles(table))


@pytest.mark.parametrize("key_columns", [["id"], None, []])
def test_a_new_version_gets_the_log_and_lists_what_matches_no_row(registry, context, key_columns):
    corrected = TABLE.drop(index=3).sample(frac=1, random_state=0)
    preview = versions.preview_version(context, [create_file(corrected, "v2.xlsx")], key_columns)
    record_decision(context, 7, "exclude")
    new_record, restoration = versions.commit_version(context, preview)
    assert restoration.unmatched[["row", "decision"]].to_numpy().tolist() == [[5, "excluded"]]
    assert (restoration.restored_count, restoration.conflict_count) == (5, 0)
    expected = get_review_by_id(context).drop(index="00003")
    assert get_review_by_id(registry.open_context(new_record)).loc[expected.index].equals(expected)


def test_a_label_that_the_new_version_changed_is_never_overridden_quietly(registry, context):
    corrected = FIRST_WEEK.copy()
    corrected.loc[[1, 2], "label"] = get_other_label(1), get_other_label(2)
    preview = versions.preview_version(context, [create_file(corrected)])
    new_record, restoration = versions.commit_version(context, preview)
    state = registry.open_context(new_record).state
    assert state.status[1:3].tolist() == [RowStatus.CONFIRMED, RowStatus.CONFLICT]
    assert restoration.conflict_count == 1 and (state.final == state.given)[1:3].all()


@pytest.mark.parametrize("deleted_row", [0, 195])
def test_a_renumbered_id_is_not_guessed_as_the_key(context, deleted_row):
    ids = FIRST_WEEK["id"][:-1].to_numpy()
    renumbered = [create_file(FIRST_WEEK.drop(index=deleted_row).assign(id=ids))]
    assert versions.preview_version(context, renumbered, ["id"]).match.is_implausible
    guessed_rows = versions.preview_version(context, renumbered).match.target_rows
    assert guessed_rows.tolist() == [*range(deleted_row), NO_ROW, *range(deleted_row, 199)]


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet"])
def test_an_uploaded_export_has_its_decisions(workspace, registry, context, file_format):
    record = datasets.add_file(workspace, "export", export_review(context, "table", file_format))
    roles = guess_roles(datasets.read_dataset(workspace, record))
    for _ in range(2):
        record = datasets.confirm_table(workspace, workspace.datasets.get(record.id), roles)
    restored = registry.open_context(record)
    assert get_review_by_id(restored).equals(get_review_by_id(context))
    assert len(restored.state.entries) == 5


def test_an_import_adds_decisions_and_supersedes_none(workspace, registry, context):
    export = read_export(context)
    export.loc[8, "ldaad_label"], export.loc[9, "ldaad_label"] = get_other_label(8), "typo"
    other = registry.open_context(add_table(workspace, FIRST_WEEK.drop(index=4)[::-1]))
    row_indices = pd.Index(other.dataset.table.frame["id"])
    record_decision(other, row_indices.get_loc("00003"), "reject", TABLE["label"][3], author="cy")
    for restored_count, known_count in ((5, 0), (0, 5)):
        result = imports.commit_import(other, imports.preview_import(other, create_file(export)))
        assert (result.restored_count, result.known_count) == (restored_count, known_count)
        assert result.unmatched["id"].tolist() == ["00004", "00009"]
    decisions = get_review_by_id(other)["ldaad_decision"]
    assert decisions[decisions != ""].to_dict() == {
        "00001": "relabelled",
        "00002": "rejected",
        "00003": "conflict",
        "00008": "relabelled",
    }


def test_next_weeks_tickets_label_new_rows_and_object_to_decisions(workspace, registry):
    readings, tickets, _ = simulate_ticketed_readings()
    files = [create_file(tickets[:3], "t.csv"), create_file(readings[:480])]
    plan = datasets.plan_dataset(mark_ticket_files(files, TicketOptions()))
    record = datasets.add_planned_dataset(workspace, plan)
    context = registry.open_context(record)
    assert context.dataset.roles.features == ("vibration", "temperature")
    assert ("ticket", "Case 0") in RowIdentifiers(context.dataset).describe_row(20)
    record_decision(context, 0, "reject", "normal")
    late_ticket = tickets[:1].assign(start=readings["time"][0], end=readings["time"][0])
    files = [create_file(readings[480:]), create_file(pd.concat([tickets, late_ticket]), "t2.csv")]
    files = mark_ticket_files(files, TicketOptions(), context.dataset.table)
    assert append_files(registry, record, *files).added_ticket_count == len(tickets) - 2
    context = registry.open_context(record)
    assert context.state.status[0] == RowStatus.CONFLICT
    assert read_export(context, "tickets")["note"].tolist() == [
        *tickets["note"],
        *late_ticket["note"],
    ]

    corrected = mark_ticket_files([create_file(tickets)], TicketOptions(), context.dataset.table)
    preview = versions.preview_version(context, corrected)
    new_record, _ = versions.commit_version(context, preview)
    assert read_export(registry.open_context(new_record))["ldaad_given"][0] == "normal"


@settings(derandomize=True, deadline=None, max_examples=30)
@given(*[st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=1, max_size=8)] * 2)
def test_matched_rows_share_their_key_and_no_row_is_matched_twice(source_rows, target_rows):
    source, target = (
        read_table(write_frame(pd.DataFrame(rows, columns=["id", "size"]), "csv"))
        for rows in (source_rows, target_rows)
    )
    matches = match_rows(source, target, ["id"]).target_rows
    assert pd.Series(matches[matches != NO_ROW]).is_unique
    for row, match in zip(source_rows, matches, strict=True):
        counts = [[key for key, _ in rows].count(row[0]) for rows in (source_rows, target_rows)]
        if counts == [1, 1]:
            assert match != NO_ROW and target_rows[match][0] == row[0]
        elif match != NO_ROW:
            assert target_rows[match] == row
