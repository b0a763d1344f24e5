"""Commands for false alarms."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from ldaad_core.cli import shared, sources
lazy from ldaad_core.flows.alarms import detection
lazy from ldaad_core.flows.alarms.actions.commands import validate_threshold
lazy from ldaad_core.flows.alarms.archives import saving
lazy from ldaad_core.flows.alarms.archives.archive import read_archive
lazy from ldaad_core.flows.alarms.exchange.mark_matching import MarkMatch, MarkTargets
lazy from ldaad_core.flows.alarms.role_selection import RoleOverrides
lazy from ldaad_core.tables.export.writer import write_table
lazy from ldaad_core.tables.messages import format_count
lazy from ldaad_core.workspace.files import write_file


@click.command()
@click.argument("file", metavar="SERIES", type=sources.FILE_OR_URL, required=False)
@shared.out_option
@sources.query_option
@click.option("--time", metavar="COLUMN", help="The column of times. [default: guessed]")
@click.option(
    "--marks",
    type=shared.EXISTING_FILE,
    help="Marks to learn from: a CSV of start, end, kind (false_alarm, incident or new_normal) and "
    "optionally scope (once, schedule, always or auto); Grafana annotations; NAB windows; or a "
    "Label Studio export. They replace any that --model has learned.",
)
@click.option(
    "--map-marks",
    type=(str, str),
    multiple=True,
    metavar="NAME SERIES",
    help="Give SERIES the marks that --marks lists under NAME. Repeat for more.",
)
@click.option(
    "--skip-unknown-marks", is_flag=True, help="Leave out the marks whose name matches no series."
)
@click.option(
    "--model",
    type=click.Path(exists=True, path_type=Path),
    metavar="DIR",
    help="Use this model and train none: a directory from --save, or the Alarms page's download, "
    "zipped or unpacked.",
)
@click.option(
    "--save",
    type=shared.DIRECTORY,
    metavar="DIR",
    help="Keep the model in this directory. The models of other series there are kept.",
)
@click.option(
    "--threshold",
    type=float,
    metavar="SCORE",
    help="Alarm above this score. [default: the model's]",
)
@click.option(
    "--series", multiple=True, metavar="NAME", help="Score only this series. Repeat for more."
)
@click.option(
    "--separate/--together",
    default=None,
    help="A model for each column or name, or one model with each as a channel. "
    "[default: columns together, names separate]",
)
@click.option(
    "--state",
    metavar="COLUMN",
    help="A column of operating states (on or off, product, mode), which is context and not a "
    "channel. [default: guessed]",
)
@click.option("--no-state", is_flag=True, help="Use no state column.")
@click.option(
    "--counter",
    multiple=True,
    metavar="COLUMN",
    help="Score this column as its rate. Repeat for more. [default: guessed]",
)
@click.option("--no-counters", is_flag=True, help="Score no column as its rate.")
@click.option(
    "--sentinel",
    type=float,
    multiple=True,
    metavar="VALUE",
    help="Read this value as missing. Repeat for more. [default: guessed]",
)
@click.option("--no-sentinels", is_flag=True, help="Read codes such as -9999 as readings.")
@click.option(
    "--no-range-marks", is_flag=True, help="Read OVERLOAD or >100 as a gap, not as an alarm."
)
@shared.ignore_option
@shared.seed_option
@shared.add_read_options
def detect(
    file: Path | str | None,
    out: Path,
    query: str | None,
    time: str | None,
    marks: Path | None,
    map_marks: tuple[tuple[str, str], ...],
    skip_unknown_marks: bool,
    model: Path | None,
    save: Path | None,
    threshold: float | None,
    series: tuple[str, ...],
    separate: bool | None,
    state: str | None,
    no_state: bool,
    counter: tuple[str, ...],
    no_counters: bool,
    sentinel: tuple[float, ...],
    no_sentinels: bool,
    no_range_marks: bool,
    ignore: tuple[str, ...],
    seed: int,
    **option_values: str | None,
) -> None:
    """Score the time series in SERIES, and silence the false alarms that were marked.

    Writes every row as it was, plus ldaad_score (x), ldaad_p_false_alarm (p), ldaad_suppressed
    ((1 - p) x) and ldaad_alarm. They are empty in rows that were not scored.

    \b
    Examples:
      ldaad detect pump.csv --marks marks.csv --save model --out scores.csv
      ldaad detect today.csv --model model --out scores.csv
    """
    if not marks and (map_marks or skip_unknown_marks):
        raise click.UsageError("--map-marks and --skip-unknown-marks require --marks.")
    if len(dict(map_marks)) < len(set(map_marks)):
        raise click.UsageError("--map-marks gives one NAME to several series.")
    for flags, is_conflict in {
        "--state and --no-state": state and no_state,
        "--counter and --no-counters": counter and no_counters,
        "--sentinel and --no-sentinels": sentinel and no_sentinels,
    }.items():
        if is_conflict:
            raise click.UsageError(f"{flags} exclude each other.")
    if not all(map(math.isfinite, sentinel)):
        raise click.UsageError("--sentinel must be a finite number.")
    overrides = RoleOverrides(
        time,
        ignore,
        separate,
        state=False if no_state else state,
        counters=list(counter) if counter or no_counters else None,
        sentinels=list(sentinel) if sentinel or no_sentinels else None,
        range_marks=False if no_range_marks else None,
    )
    file_format = shared.validate_output_path(out, *sources.list_paths([file, marks]))
    validate_threshold(threshold)
    if save:
        saving.check_destination(save, out)
    archive = read_archive(model) if model else None
    options = detection.merge_read_options(archive, option_values)
    with shared.show_progress_bar() as progress, ExitStack() as pending_saves:
        (source,) = sources.load_sources([file], query, {})
        table, roles, all_series, archive = detection.read_series_file(
            source.content, archive, options, overrides, series
        )
        selection = detection.select_series(all_series, series)
        match = MarkMatch({}, [], [])
        if marks:
            saved_names = archive.models if archive and not archive.is_single_series else []
            targets = MarkTargets(
                selected=[data.name for data in selection],
                known=list(dict.fromkeys([*(data.name for data in all_series), *saved_names])),
                file_name=None if roles.split else source.name,
                assignments=dict(map_marks),
                skip_unknown=skip_unknown_marks,
            )
            index = selection[0].frame.index
            match = detection.read_series_marks(marks, index, roles, targets, options)
        if save:
            new_archive = detection.prepare_archive(table, roles, selection, archive)
            saving.check_compatibility(new_archive, save)
        result = detection.detect_table(
            table, roles, selection, match.marks, archive, threshold, seed, progress
        )
        content = write_table(table, result.result_columns, file_format)
        if save:
            new_archive = replace(new_archive, models=result.models)
            pending_saves.enter_context(saving.save_archive(new_archive, save))
        write_file(out, content)
    column_notes = [
        f"Column {name!r} is no channel: {reason}."
        for name, reason in roles.reasons.items()
        if name != roles.state
    ]
    shared.print_notes([*table.notes, *column_notes, *match.notes, *result.notes])
    outcome = result.outcome
    if outcome.incident_count:
        click.echo(
            f"Known incidents: {outcome.caught_count:,} of {outcome.incident_count:,} caught, "
            f"{outcome.lost_count:,} lost to the marks."
        )
    scope = "" if len(selection) == 1 else f" in {len(result.models):,} series"
    alarms = format_count(outcome.alarm_count, "alarm")
    click.echo(
        f"{len(result.result_columns):,} rows{scope}: {alarms}, "
        f"{outcome.silenced_count:,} silenced. Wrote {out}."
    )


COMMANDS = (detect,)
