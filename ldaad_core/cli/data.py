"""The command `add`: a new dataset, or new data for a stored one."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from ldaad_core.cli import shared, sources
from ldaad_core.errors import InputError

# Lazy, so that `--help` and invalid input do not wait for pandas or scikit-learn.
lazy from ldaad_core.flows import datasets
lazy from ldaad_core.flows.alarms.uploads import appends as series_appends
lazy from ldaad_core.flows.review.registry import ReviewRegistry
lazy from ldaad_core.flows.table_updates import appends, imports, versions
lazy from ldaad_core.flows.table_updates.restoration import Restoration
lazy from ldaad_core.flows.uploads import SourceFile, load_content
lazy from ldaad_core.jobs.worker import execute_run
lazy from ldaad_core.tables.export.writer import write_frame
lazy from ldaad_core.tables.joining.row_matching import RowMatch
lazy from ldaad_core.workspace.records import Dataset
lazy from ldaad_core.workspace.workspace import Workspace

AUTHOR = "ldaad add"


@click.command("add")
@click.argument("files", metavar="FILE...", type=sources.FILE_OR_URL, nargs=-1)
@shared.workspace_option
@sources.query_option
@sources.intervals_option
@sources.skip_unknown_devices_option
@click.option("--append-to", metavar="DATASET", help="Add the rows or tickets to this dataset.")
@click.option(
    "--skip-repeats/--keep-repeats",
    default=None,
    help="With --append-to: rows that equal a stored row in every column. "
    "[default: skipped, unless the table has identical rows of its own]",
)
@click.option(
    "--version-of",
    metavar="DATASET",
    help="Add FILE as a corrected version of this table, with its roles and decisions.",
)
@click.option(
    "--decisions-for",
    metavar="DATASET",
    help="Bring the decisions in the export FILE to this table.",
)
@click.option(
    "--key",
    multiple=True,
    metavar="COLUMN",
    help="The column that identifies a row. Repeat for more. [default: guessed]",
)
@shared.add_read_options
def add_dataset(
    files: tuple[Path | str, ...],
    workspace: Path | None,
    query: str | None,
    intervals: tuple[Path, ...],
    skip_unknown_devices: bool,
    append_to: str | None,
    skip_repeats: bool | None,
    version_of: str | None,
    decisions_for: str | None,
    key: tuple[str, ...],
    **read_options: str | None,
) -> None:
    """Add FILE to the workspace, also one too large to upload in a browser.

    Several files become one dataset. DATASET is a name or an id.

    \b
    Examples:
      ldaad add readings.csv --intervals tickets.csv
      ldaad add week-2.csv --append-to week-1.csv
      ldaad add corrected.csv --version-of week-1.csv --key id
    """
    targets = [name for name in (append_to, version_of, decisions_for) if name is not None]
    if len(targets) > 1:
        raise click.UsageError("--append-to, --version-of and --decisions-for exclude each other.")
    if key and version_of is None and decisions_for is None:
        raise click.UsageError("--key requires --version-of or --decisions-for.")
    if skip_repeats is not None and append_to is None:
        raise click.UsageError("--skip-repeats and --keep-repeats require --append-to.")
    if decisions_for is not None and (intervals or len(files) > 1):
        raise click.UsageError("--decisions-for takes one export, and no --intervals.")
    has_only_tickets = targets and intervals and not (files or query)
    new_files = [
        *([] if has_only_tickets else sources.load_sources(files, query, read_options)),
        *sources.load_tickets(intervals, read_options, skip_unknown_devices),
    ]
    if not targets:
        return _add_new_dataset(workspace, new_files)
    with closing(Workspace(workspace, create=False)) as opened_workspace:
        registry = ReviewRegistry(opened_workspace)
        record = shared.find_dataset(opened_workspace, targets[0], None if append_to else "labels")
        if version_of is not None:
            return _add_version(registry, record, new_files, key or None)
        if decisions_for is not None:
            return _import_decisions(registry, record, new_files[0], key or None)
        if record.job == "alarms" and not intervals:
            return _append_to_series(opened_workspace, record, new_files)
        return _append_to_table(registry, record, new_files, skip_repeats)


def _add_new_dataset(directory: Path | None, files: list[SourceFile]) -> None:
    plan = datasets.plan_dataset(files)
    shared.print_notes(plan.table.notes)
    with closing(Workspace(directory)) as workspace:
        datasets.add_planned_dataset(workspace, plan)
    row_count, action = len(plan.table.frame), "Check" if plan.roles else "Confirm"
    click.echo(f"Added {row_count:,} rows. {action} the columns on the app's Data page.")


def _add_version(
    registry: ReviewRegistry, record: Dataset, files: list[SourceFile], key: Sequence[str] | None
) -> None:
    context = registry.open_context(record)
    preview = versions.preview_version(context, files, key)
    _check_match(preview.match)
    shared.print_notes(preview.dataset.table.notes)
    new_record, restoration = versions.commit_version(context, preview)
    click.echo(f"Added {preview.dataset.row_count:,} rows as {new_record.name!r}.")
    _clean_again(registry.workspace, record, new_record)
    _print_restoration(restoration)


def _import_decisions(
    registry: ReviewRegistry, record: Dataset, file: SourceFile, key: Sequence[str] | None
) -> None:
    context = registry.open_context(record)
    preview = imports.preview_import(context, file, key)
    _check_match(preview.match)
    _print_restoration(imports.commit_import(context, preview))


def _append_to_table(
    registry: ReviewRegistry, record: Dataset, files: list[SourceFile], skip_repeats: bool | None
) -> None:
    preview = appends.preview_append(registry, record, files, skip_repeats)
    shared.print_notes([*preview.notes, *preview.warnings])
    click.echo(" ".join(appends.commit_append(registry.workspace, preview)))
    _clean_again(registry.workspace, record, record)


def _append_to_series(workspace: Workspace, record: Dataset, files: list[SourceFile]) -> None:
    if len(files) > 1:
        raise click.UsageError("Append one file at a time to a series.")
    (file,) = files
    preview = series_appends.preview_append(
        workspace, record, file.name, load_content(file), **file.read_options
    )
    if preview.conflict_count:
        raise InputError(
            f"The series has other values at {preview.conflict_count:,} of this file's times. "
            "Append it on the Alarms page, which asks which values to keep."
        )
    report, *notes = series_appends.commit_append(workspace, record, preview)
    shared.print_notes([*notes, *preview.range_warnings])
    click.echo(report)


def _clean_again(workspace: Workspace, previous: Dataset, record: Dataset) -> None:
    if run := appends.add_follow_up_run(workspace, previous.id, record.id, AUTHOR):
        with shared.show_progress_bar() as progress:
            progress(0.0, "Finding wrong labels")
            execute_run(workspace, run)
        finished = workspace.runs.get(run.id)
        if finished and finished.state == "done":
            click.echo("The review queue has the new suspects.")
        else:
            cause = finished.message if finished else ""
            shared.print_notes([f"The queue was not updated: run again on the Clean page. {cause}"])


def _check_match(match: RowMatch) -> None:
    if match.is_implausible:
        raise InputError(
            f"{imports.describe_implausible_match(match)} Choose another --key, or confirm this "
            "one on the Data page."
        )
    shared.print_notes([imports.describe_match(match)])


def _print_restoration(restoration: Restoration) -> None:
    click.echo(" ".join(restoration.describe()))
    if len(restoration.unmatched):
        click.echo(write_frame(restoration.unmatched, "csv").decode(), nl=False)


COMMANDS = (add_dataset,)
