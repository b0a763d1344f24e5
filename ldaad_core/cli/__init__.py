"""The `ldaad` command: parse, call a flow, print."""

import atexit
import gc

import click

from ldaad_core.cli import alarms, data, labels, results, serve, watch
from ldaad_core.cli.shared import CommandGroup

# Allocations between collections. At the default, imports trigger hundreds of them.
GC_THRESHOLD = 100_000
LONG_RUNNING_COMMANDS = ("app", "watch")


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ldaad")
@click.pass_context
def main(context: click.Context) -> None:
    """Correct what anomaly detection gets wrong: wrong labels and false alarms."""
    # Skips the collection at exit, which takes most of a second with torch or scikit-learn loaded.
    atexit.register(gc.freeze)
    if context.invoked_subcommand not in LONG_RUNNING_COMMANDS:
        thresholds = gc.get_threshold()
        gc.set_threshold(GC_THRESHOLD)
        context.call_on_close(lambda: gc.set_threshold(*thresholds))


for module in (serve, data, labels, alarms, watch, results):
    for command in module.COMMANDS:
        main.add_command(command)
