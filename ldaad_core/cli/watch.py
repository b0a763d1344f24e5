"""The command `watch`."""

import logging
import threading
from contextlib import closing
from pathlib import Path

import click

from ldaad_core.cli.shared import EXISTING_FILE, workspace_option
lazy from ldaad_core.flows.monitoring.config import load_config
lazy from ldaad_core.flows.monitoring.health import read_health
lazy from ldaad_core.flows.monitoring.watcher import Watcher
lazy from ldaad_core.tables.messages import format_count
lazy from ldaad_core.workspace.workspace import Workspace


@click.command("watch")
@click.argument("file", type=EXISTING_FILE)
@workspace_option
@click.option("--once", is_flag=True, help="Make one pass, send its alerts, and exit.")
def watch_feeds(file: Path, workspace: Path | None, once: bool) -> None:
    """Score the live feeds of the config FILE, and send their alerts.

    See docs/monitoring.md. With --once, the exit status is 1 if a feed or a delivery failed.
    """
    config = load_config(file)
    with (
        closing(Workspace(workspace)) as opened_workspace,
        closing(Watcher(opened_workspace, config)) as watcher,
    ):
        watcher.prepare()
        if not config.alerts.destinations:
            click.echo("Note: [alerts] names no destination, so no alert is sent.", err=True)
        if once:
            _run_once(watcher, opened_workspace)
            return
        configure_logging()
        names = ", ".join(feed.name for feed in config.feeds)
        click.echo(f"Watching {names}, with the data in {opened_workspace.directory}")
        watcher.run(threading.Event())


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("ldaad_core").setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)  # its warnings have whole URLs


def _run_once(watcher: Watcher, workspace: Workspace) -> None:
    result = watcher.run_once()
    names = {feed.name for feed in watcher.config.feeds}
    for health in read_health(workspace).feeds:
        if health.feed.name in names:
            click.echo(
                f"{health.feed.name}: {len(health.series):,} series, {health.learning_count:,} "
                f"still learning, {format_count(health.open_event_count, 'open alarm')}."
            )
    trained, sent = (
        format_count(result.trained_count, "model"),
        format_count(result.sent_count, "alert"),
    )
    click.echo(f"Trained {trained}, and sent {sent}.")
    if result.errors:
        raise click.ClickException("\n".join(result.errors))


COMMANDS = (watch_feeds,)
