"""The commands `app`, `backup` and `restore`."""

import os
import socket
import threading
import time
import webbrowser
from pathlib import Path

import click
lazy from msgspec.structs import replace
lazy from streamlit.web import cli as streamlit_cli

from ldaad_core.cli.shared import (
    EXISTING_FILE,
    NEW_FILE,
    show_progress_bar,
    workspace_option,
)
from ldaad_core.cli.watch import configure_logging
from ldaad_core.errors import InputError
lazy from ldaad_core.flows.monitoring.config import WatchConfig, load_config
lazy from ldaad_core.server.access import format_url_host, read_access_config
lazy from ldaad_core.ui.services import start_services
lazy from ldaad_core.workspace.backup import create_backup, restore_backup
lazy from ldaad_core.workspace.workspace import Workspace

PACKAGE_DIRECTORY = Path(__file__).parent.parent


@click.command("app")
@workspace_option
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    metavar="N",
    default=8501,
    show_default=True,
    help="The port to listen on.",
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any that other machines can reach needs sign-in.",
)
@click.option("--no-browser", is_flag=True, help="Do not open a browser window.")
@click.option(
    "--watch",
    type=EXISTING_FILE,
    help="Also run the feeds of this config file, as `ldaad watch` does, and accept posted rows.",
)
def serve_app(
    workspace: Path | None, port: int, host: str, no_browser: bool, watch: Path | None
) -> None:
    """Start the web app. By default only this machine can reach it.

    \b
    For a team, set these environment variables (see docs/team.md):
      LDAAD_PASSWORD        a shared password; or, for OIDC, LDAAD_OIDC_ISSUER,
                            _CLIENT_ID, _CLIENT_SECRET and _ALLOWED
      LDAAD_URL             the address that people type
      LDAAD_DATABASE_URL    a PostgreSQL database for the records
      LDAAD_DASK_SCHEDULER  a Dask cluster for long runs
    """
    if workspace:
        os.environ["LDAAD_WORKSPACE"] = str(workspace)

    host = host or "0.0.0.0"
    access_config = read_access_config(host)
    _check_port_available(host, port)
    hostname = "localhost" if host in ("127.0.0.1", "0.0.0.0", "::") else host
    url = access_config.public_url or f"http://{format_url_host(hostname)}:{port}"
    watch_config = None
    if watch:
        watch_config = _load_watch_config(watch, url)
        configure_logging()
    services = start_services(access_config, watch_config)  # may fail, so it precedes the message
    click.echo(f"LDAAD is at {url}, with its data in {services.workspace.directory}")
    if not no_browser:
        threading.Thread(
            target=_open_browser_when_listening, args=(url, hostname, port), daemon=True
        ).start()
    installed_script = PACKAGE_DIRECTORY / "web" / "app.py"
    script = installed_script if installed_script.exists() else PACKAGE_DIRECTORY.parent / "app.py"
    streamlit_cli.main(["run", str(script), f"--server.port={port}", f"--server.address={host}"])


@click.command("backup")
@click.argument("file", type=NEW_FILE)
@workspace_option
def back_up_workspace(file: Path, workspace: Path | None) -> None:
    """Write the whole workspace to FILE, a new zip file. The app can stay running."""
    with show_progress_bar() as progress:
        create_backup(Workspace(workspace, create=False), file, progress)
    click.echo(f"Wrote {file}.")


@click.command("restore")
@click.argument("file", type=EXISTING_FILE)
@workspace_option
def restore_workspace(file: Path, workspace: Path | None) -> None:
    """Make a new workspace from the backup FILE.

    With LDAAD_DATABASE_URL set, its records go to that database, which must be empty.
    """
    with show_progress_bar() as progress:
        restored = restore_backup(file, workspace, progress=progress)
    click.echo(f"Restored the workspace in {restored.directory}.")


def _load_watch_config(path: Path, app_url: str) -> WatchConfig:
    """Alerts link to `app_url`, unless the file names another."""
    config = load_config(path)
    try:
        config.api.read_token()
    except InputError as error:
        raise InputError(f"{path}: api.{error}") from None
    return replace(config, alerts=replace(config.alerts, app_url=config.alerts.app_url or app_url))


def _check_port_available(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Try --port.") from error


def _open_browser_when_listening(url: str, host: str, port: int) -> None:
    while True:
        try:
            socket.create_connection((host, port)).close()
        except OSError:
            time.sleep(0.1)
        else:
            webbrowser.open(url)
            return


COMMANDS = (serve_app, back_up_workspace, restore_workspace)
