"""The command `evaluate`."""

from pathlib import Path

import click

from ldaad_core.cli import shared
from ldaad_core.errors import InputError

# Lazy, so that `--help` and invalid input do not wait for pandas or scikit-learn.
lazy from ldaad_core.labels.evaluation.noise_curve import compute_noise_curve
lazy from ldaad_core.reports.labels import build_noise_curve_section
lazy from ldaad_core.reports.sections import render_html_report
lazy from ldaad_core.tables.export.writer import infer_export_format, write_frame
lazy from ldaad_core.tables.reader import read_table
lazy from ldaad_core.tables.roles.labelled import extract_labelled_data, guess_roles
lazy from ldaad_core.workspace.files import write_file


@click.command("evaluate")
@click.argument("table", type=shared.EXISTING_FILE)
@click.option("--label", required=True, metavar="COLUMN", help="The column of given labels.")
@click.option(
    "--noise",
    type=click.Choice(["symmetric", "asymmetric"]),
    default="symmetric",
    show_default=True,
    help="Flip labels to any other class, or to the most similar one.",
)
@click.option(
    "--ratio",
    type=click.FloatRange(0, 1),
    multiple=True,
    default=(0.0, 0.1, 0.2, 0.3, 0.4),
    show_default=True,
    help="The chance that a label is flipped. Repeat for more.",
)
@click.option(
    "--out", type=shared.NEW_FILE, help="Also write the plot (.html) or the figures (.csv, ...)."
)
@shared.ignore_option
@click.option("--group", metavar="COLUMN", help="A column such as a device, whose rows are alike.")
@shared.seed_option
@shared.add_read_options
def evaluate_cleaning(
    table: Path,
    label: str,
    noise: str,
    ratio: tuple[float, ...],
    out: Path | None,
    ignore: tuple[str, ...],
    group: str | None,
    seed: int,
    **read_options: str | None,
) -> None:
    """Test LDAAD on TABLE: inject wrong labels, and score a forest with and without cleaning.

    \b
    Example:
      ldaad evaluate links.csv --label status --out test.html
    """

    is_html = out is not None and out.suffix.lower() == ".html"
    if out:
        if out.exists() and out.samefile(table):
            raise InputError(f"{out} is the input itself. Choose another --out.")
        shared.validate_output_path(out.with_suffix(".csv") if is_html else out)
    with shared.show_progress_bar() as progress:
        source = read_table(table, **read_options)
        data = extract_labelled_data(source, guess_roles(source, label, ignore, group))

        curve = compute_noise_curve(
            data.X,
            data.y,
            data.groups,
            noise=noise,
            ratios=sorted(ratio),
            seed=seed,
            progress=progress,
        )
    shared.print_notes([*source.notes, *data.notes])
    click.echo(curve.round(3).to_string(index=False))
    if out and is_html:
        write_file(out, render_html_report(table.name, [build_noise_curve_section(curve, noise)]))
    elif out:
        write_file(out, write_frame(curve, infer_export_format(out.name)))


COMMANDS = (evaluate_cleaning,)
