"""The commands `clean`, `predict` and `export`."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import click

from ldaad_core.cli import shared, sources

# Lazy, so that `--help` and invalid input do not wait for pandas or scikit-learn.
lazy from ldaad_core.flows.results import classifier_files
lazy from ldaad_core.flows.results.classifier import read_input_table, train_on_labels
lazy from ldaad_core.flows.review.clean_task import clean_table, extract_cleaned_labels
lazy from ldaad_core.flows.review.exports import ExportPart, export_review
lazy from ldaad_core.flows.review.registry import ReviewRegistry
lazy from ldaad_core.flows.review.run_records import CleaningOptions
lazy from ldaad_core.flows.table_updates.assembly import assemble_table
lazy from ldaad_core.tables.export.writer import write_table
lazy from ldaad_core.tables.roles.labelled import guess_roles
lazy from ldaad_core.tables.roles.probabilities import parse_probability_columns
lazy from ldaad_core.tables.table import RESULT_COLUMN_PREFIX
lazy from ldaad_core.tables.tickets.correction import write_corrected_tickets
lazy from ldaad_core.tables.tickets.labelling import GIVEN_COLUMN
lazy from ldaad_core.workspace.files import write_file
lazy from ldaad_core.workspace.workspace import Workspace


@click.command("clean")
@click.argument("tables", metavar="TABLE...", type=sources.FILE_OR_URL, nargs=-1)
@click.option("--label", metavar="COLUMN", help="The column of given labels.")
@shared.out_option
@sources.query_option
@sources.intervals_option
@sources.skip_unknown_devices_option
@click.option(
    "--out-intervals", type=shared.NEW_FILE, help="Also write the tickets with the cleaned labels."
)
@click.option(
    "--save",
    type=shared.DIRECTORY,
    metavar="DIR",
    help="Keep a classifier that is trained on the cleaned labels, for `ldaad predict`.",
)
@click.option(
    "--method",
    type=click.Choice(["calibrated", "paper"]),
    default="calibrated",
    show_default=True,
    help="Ours, or the algorithm as published.",
)
@shared.ignore_option
@click.option(
    "--feature", multiple=True, metavar="COLUMN", help="A column to use although it was left out."
)
@click.option(
    "--group", "--device", metavar="COLUMN", help="The column of devices. [default: guessed]"
)
@click.option("--no-group", "--no-device", is_flag=True, help="Use no device column.")
@click.option("--time", metavar="COLUMN", help="The column of times. [default: guessed]")
@click.option("--no-time", is_flag=True, help="Use no time column: the rows are independent.")
@click.option(
    "--pred-probs",
    multiple=True,
    metavar="[CLASS=]COLUMN",
    help="Your own model's out-of-sample probability of a class. Repeat it, or use a pattern "
    "such as 'p_*'.",
)
@click.option(
    "--normal-class", metavar="LABEL", help="The label of ordinary rows. [default: guessed]"
)
@shared.seed_option
@shared.add_read_options
def clean_file(
    tables: tuple[Path | str, ...],
    label: str | None,
    out: Path,
    query: str | None,
    intervals: tuple[Path, ...],
    skip_unknown_devices: bool,
    out_intervals: Path | None,
    save: Path | None,
    method: str,
    ignore: tuple[str, ...],
    feature: tuple[str, ...],
    group: str | None,
    no_group: bool,
    time: str | None,
    no_time: bool,
    pred_probs: tuple[str, ...],
    normal_class: str | None,
    seed: int,
    **read_options: str | None,
) -> None:
    """Find the wrong labels in TABLE. Several files are read as one.

    Writes every row as it was, plus ldaad_risk, ldaad_proposed, ldaad_confidence, ldaad_p_wrong,
    ldaad_action, ldaad_label (the cleaned label, empty where the row is dropped) and ldaad_event
    (one id for consecutive suspect rows of one device, in a table with times).

    \b
    Examples:
      ldaad clean links.csv --label status --out checked.csv
      ldaad clean readings.csv --intervals tickets.csv --out checked.csv
    """

    if (group and no_group) or (time and no_time):
        name = "group" if group and no_group else "time"
        raise click.UsageError(f"--{name} and --no-{name} exclude each other.")
    if (label is None) == (not intervals):
        raise click.UsageError("Give either --label, or tickets with --intervals.")
    if not intervals and (out_intervals or skip_unknown_devices):
        raise click.UsageError("--out-intervals and --skip-unknown-devices require --intervals.")
    if out_intervals and out_intervals.resolve() == out.resolve():
        raise click.UsageError("--out and --out-intervals must be two files.")
    input_paths = sources.list_paths([*tables, *intervals])
    file_format = shared.validate_output_path(out, *input_paths)
    tickets_format = shared.validate_output_path(out_intervals or out, *input_paths)
    if save:
        classifier_files.check_destination(save, *filter(None, (out, out_intervals)))
    with shared.show_progress_bar() as progress, ExitStack() as pending_saves:
        files = [
            *sources.load_sources(tables, query, read_options),
            *sources.load_tickets(intervals, read_options, skip_unknown_devices, group, time),
        ]
        assembled = assemble_table(files)
        source, tickets = assembled.table, assembled.tickets
        if tickets:
            group, time = tickets.device_column, tickets.time_column
        label = label or GIVEN_COLUMN
        roles = guess_roles(
            source,
            label,
            ignore,
            group=False if no_group else group,
            time=False if no_time else time,
            probabilities=parse_probability_columns(source, label, pred_probs),
        )
        source.require_columns(feature)
        roles = replace(roles, features=tuple(dict.fromkeys([*roles.features, *feature])))

        options = CleaningOptions(normal_class=normal_class, method=method)
        result_columns, notes = clean_table(source, roles, options, seed, progress)
        contents = {out: write_table(source, result_columns, file_format, label_column=roles.label)}
        final_labels = extract_cleaned_labels(source, result_columns)
        if tickets and out_intervals:
            contents[out_intervals] = write_corrected_tickets(
                source, tickets, final_labels, tickets_format
            )
        if save:
            progress(0.99, "Training a classifier on the cleaned labels")
            classifier = train_on_labels(source, roles, final_labels, seed)
            pending_saves.enter_context(classifier_files.save_classifier(classifier, save))
        for path, content in contents.items():
            write_file(path, content)
    shared.print_notes([*source.notes, *notes])
    action_counts = result_columns["ldaad_action"].value_counts()
    click.echo(
        f"{len(result_columns):,} rows: {action_counts.get('keep', 0):,} kept, "
        f"{action_counts.get('relabel', 0):,} relabelled, "
        f"{action_counts.get('drop', 0):,} dropped. Wrote {out}."
    )


@click.command("predict")
@click.argument("table", type=sources.FILE_OR_URL, required=False)
@click.option(
    "--model",
    required=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="A directory from `ldaad clean --save`, or the Results page's download.",
)
@shared.out_option
@sources.query_option
@shared.add_read_options
def predict_labels(
    table: Path | str | None, model: Path, out: Path, query: str | None, **read_options: str | None
) -> None:
    """Label the rows of TABLE with a saved classifier.

    Writes every row as it was, plus ldaad_predicted and ldaad_confidence.

    \b
    Example:
      ldaad predict next-week.csv --model classifier --out labelled.csv
    """
    file_format = shared.validate_output_path(out, *sources.list_paths([table]))
    classifier = classifier_files.load_classifier(model)
    (file,) = sources.load_sources([table], query, read_options)
    source, warnings = read_input_table(file.content, classifier.schema, file.read_options)
    predictions = classifier.predict_labels(source)
    columns, label_column = predictions.add_prefix(RESULT_COLUMN_PREFIX), classifier.schema.label
    write_file(out, write_table(source, columns, file_format, label_column=label_column))
    shared.print_notes([*source.notes, *warnings])
    counts = predictions["predicted"].value_counts()
    listing = ", ".join(f"{count:,} {name!r}" for name, count in counts.head(10).items())
    suffix = ", …" if len(counts) > 10 else ""
    click.echo(f"{len(predictions):,} rows: {listing}{suffix}. Wrote {out}.")


@click.command("export")
@click.argument("dataset", required=False)
@shared.out_option
@shared.workspace_option
@click.option("--changes", "part", flag_value="changes", help="Only the rows whose label changed.")
@click.option("--log", "part", flag_value="log", help="Every decision, undo and comment.")
@click.option("--intervals", "part", flag_value="tickets", help="The corrected tickets.")
@click.option(
    "--apply-unreviewed",
    is_flag=True,
    help="Also apply the proposals that nobody has reviewed, marked as automatic.",
)
def export_dataset(
    dataset: str | None,
    out: Path,
    workspace: Path | None,
    part: ExportPart | None,
    apply_unreviewed: bool,
) -> None:
    """Write a reviewed table from the workspace, with its final labels.

    DATASET is the table's name or id. It can be left out if there is only one.
    """

    file_format = shared.validate_output_path(out)
    with closing(Workspace(workspace, create=False)) as opened_workspace:
        record = shared.find_dataset(opened_workspace, dataset, "labels")
        context = ReviewRegistry(opened_workspace).open_context(record)
        write_file(out, export_review(context, part or "table", file_format, apply_unreviewed))
    click.echo(f"Wrote {out}.")


COMMANDS = (clean_file, predict_labels, export_dataset)
