"""Options, output and error handling that the commands share. Slow imports are lazy."""

import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
lazy from rich import console, progress

from ldaad_core.errors import AmbiguousInput, InputError, LdaadError, UnknownDevices
from ldaad_core.flows.cluster import on_cluster
from ldaad_core.progress import ProgressCallback
lazy from ldaad_core.tables.export.writer import infer_export_format
lazy from ldaad_core.workspace.records import Dataset, DatasetKind
lazy from ldaad_core.workspace.workspace import Workspace

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)

_URL_TO_END = re.compile(r"(?s)'?(?:[\w+]{2,}://|[\w+]+:\S*@).*")

READ_OPTION_HELP = {
    "encoding": "The text encoding, such as utf-8 or cp1252.",
    "separator": "What separates the cells, such as ';' or tab.",
    "sheet": "The sheet of a workbook that holds the table.",
    "header_row": "The line that holds the column names, counted from 1.",
    "decimal": "The decimal mark: '.' or ','.",
    "date_order": "Whether dates put the day or the month first.",
    "time_zone": "The zone of times that name none, such as Europe/Berlin.",
}

workspace_option = click.option(
    "--workspace",
    type=DIRECTORY,
    metavar="DIR",
    help="The directory that holds datasets and decisions. [default: LDAAD_WORKSPACE, or ~/.ldaad]",
)
out_option = click.option(
    "--out",
    required=True,
    type=NEW_FILE,
    help="The file to write. Its suffix sets the format: csv, tsv, csv.gz, xlsx, parquet, jsonl.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    metavar="N",
    default=0,
    show_default=True,
    help="The same seed gives the same result.",
)
ignore_option = click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. Repeat for more."
)


class InputErrorExit(click.ClickException):
    exit_code = 2


class CommandGroup(click.Group):
    """Reports an `LdaadError` as a message and exit status 2, without a traceback."""

    def invoke(self, context: click.Context) -> Any:
        try:
            with _exit_on_sigterm(), on_cluster():
                return super().invoke(context)
        except click.UsageError as error:
            # Click repeats an argument that it rejects, which may be a URL with a password.
            error.message = _URL_TO_END.sub("(a database URL)", error.message)  # type: ignore[misc]
            raise
        except AmbiguousInput as error:
            alternatives = " or ".join(
                f"{_format_flag(error.option)} '{choice}'" for choice in error.choices
            )
            raise InputErrorExit(
                f"{error} Specify {alternatives or _format_flag(error.option)}."
            ) from error
        except UnknownDevices as error:
            raise InputErrorExit(
                f"{str(error).rstrip('.')} with --skip-unknown-devices."
            ) from error
        except (LdaadError, OSError) as error:
            raise InputErrorExit(str(error)) from error
        except MemoryError as error:
            raise InputErrorExit("There is not enough memory for this file.") from error


def add_read_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add a flag for each `ReadOptions` field. `command` receives them as keyword arguments."""
    for name, help_text in reversed(READ_OPTION_HELP.items()):
        command = click.option(_format_flag(name), help=f"{help_text} [default: guessed]")(command)
    return command


def validate_output_path(output_path: Path, *input_paths: Path) -> str:
    """Return the export format of `output_path`; raise `InputError` if it cannot be used."""
    if not output_path.parent.is_dir():
        raise InputError(
            f"The directory {output_path.parent} does not exist. Choose another --out."
        )
    if output_path.exists() and any(output_path.samefile(path) for path in input_paths):
        raise InputError(f"{output_path} is the input itself. Choose another --out.")
    return infer_export_format(output_path.name)


def find_dataset(workspace: Workspace, name: str | None, kind: DatasetKind | None) -> Dataset:
    """The one dataset of `kind` with the name or id `name`, which may be None if there is one."""
    records = workspace.datasets.list_datasets(kind)
    matches = [record for record in records if name in (None, record.name, record.id)]
    if len(matches) != 1:
        noun = "labelled table" if kind == "labels" else "dataset"
        choices = "".join(f"\n  {record.id}  {record.name}" for record in matches or records)
        raise InputError(f"Name one {noun} of this workspace:{choices or ' it has none.'}")
    return matches[0]


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {note}", err=True)


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that draws on stderr, and only if stderr is a terminal."""
    stderr_console = console.Console(stderr=True)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(
        *columns, console=stderr_console, transient=True, disable=not stderr_console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda fraction, step: bar.update(task, completed=fraction, description=step)


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """SIGTERM raises SystemExit, so that `finally` blocks remove temporary files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _format_flag(option: str) -> str:
    return "--" + option.replace("_", "-")
