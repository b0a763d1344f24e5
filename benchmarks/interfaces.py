"""Times each feature through Python, the CLI and the page, on small and large simulated data."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from benchmarks.monitoring import serve_samples
from benchmarks.review_cards import make_table
from harness.app import AppServer, find_free_port, launch_chromium, wait_for_rerun
from harness.feeds import SimulatedSource
from ldaad_core import LDAAD, UnifiedVAE, read_table

# By interface and operation: the wall-clock seconds, and the CPU seconds of all threads.
type Timings = dict[tuple[str, str], tuple[float, float]]

INTERFACES = ["page", "cli", "python"]
FILE_COMMANDS = {
    "--help": "--help",
    "clean": "clean table.csv --label label --out out.csv",
    "clean, with times": "clean events.csv --label label --out out.csv",
    "clean --intervals": "clean readings.csv --intervals tickets.csv --out out.csv "
    "--out-intervals corrected.csv",
    "clean --query": "clean sqlite:///table.sqlite --query 'SELECT * FROM samples' --label label "
    "--out out.csv",
    "clean --save": "clean table.csv --label label --save classifier --out out.csv",
    "predict": "predict table.csv --model classifier --out out.csv",
    "evaluate": "evaluate table.csv --label label",
    "detect": "detect series.csv --out out.csv",
    "detect --marks": "detect series.csv --marks marks.csv --save model --out out.csv",
    "detect --marks, with scopes": "detect series.csv --marks scoped.csv --out out.csv",
    "detect --model": "detect series.csv --model model --out out.csv",
}
# These use the workspace that `time_pages` leaves.
WORKSPACE_COMMANDS = {
    "export": "export table.csv --workspace workspace --out out.csv",
    "backup": "backup backup.zip --workspace workspace",
}


def simulate_series(row_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A daily cycle with a spike every 700 rows, and false-alarm marks on three spikes."""
    times, step = pd.date_range("2020-01-01", periods=row_count, freq="5min"), np.arange(row_count)
    values = np.sin(2 * np.pi * step / 288) + 2 * (step % 700 > 690)
    values += np.random.default_rng(0).normal(0, 0.1, row_count)
    starts = 700 * np.arange(1, 4) - 12
    marks = pd.DataFrame({"start": times[starts], "end": times[starts + 14], "kind": "false_alarm"})
    return pd.DataFrame({"time": times, "load": values.round(3)}), marks


@contextmanager
def record_duration(timings: Timings, interface: str, operation: str) -> Iterator[None]:
    """The CPU time includes finished subprocesses. It is NaN for a page, whose server runs on."""
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    yield
    cpu_seconds = np.nan if interface == "Page" else sum(os.times()[:4]) - cpu_start
    timings[interface, operation] = time.perf_counter() - start, cpu_seconds


def time_python(directory: Path, timings: Timings) -> None:
    with record_duration(timings, "Python", "read_table"):
        table = read_table(directory / "table.csv").frame
    with record_duration(timings, "Python", "LDAAD.fit"):
        LDAAD(random_state=0).fit(table.drop(columns="label"), table["label"])
    events = read_table(directory / "events.csv").frame
    features = events.drop(columns=["time", "device", "label"])
    with record_duration(timings, "Python", "LDAAD.fit, with times"):
        LDAAD(random_state=0).fit(features, events["label"], events["device"], times=events["time"])
    series = read_table(directory / "series.csv").frame.set_index("time")
    marks = read_table(directory / "marks.csv").frame
    with record_duration(timings, "Python", "UnifiedVAE.fit"):
        model = UnifiedVAE(random_state=0).fit(series)
    with record_duration(timings, "Python", "fine_tune"):
        tuned = model.fine_tune(series, marks)
    with record_duration(timings, "Python", "detect"):
        tuned.detect(series)


def time_cli(directory: Path, timings: Timings, commands: dict[str, str]) -> None:
    for name, line in commands.items():
        command = [sys.executable, "-m", "ldaad_core", *shlex.split(line)]
        with record_duration(timings, "CLI", name):
            result = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"`ldaad {line}` failed: {result.stderr}")


def time_watch(directory: Path, timings: Timings, row_count: int) -> None:
    """One simulated series with a history of `row_count` samples, from a server on loopback."""
    port, ready = find_free_port(), threading.Event()
    arguments = (SimulatedSource(amplitude=5), port, ready)
    threading.Thread(target=serve_samples, args=arguments, daemon=True).start()
    ready.wait()
    (directory / "watch.toml").write_text(
        f'[[feed]]\nname = "api"\nprometheus = "http://127.0.0.1:{port}"\nquery = "load"\n'
        f'step = "1s"\nhistory = "{row_count}s"\n'
    )
    line = "watch watch.toml --once --workspace live"
    time_cli(directory, timings, {"watch --once, first": line, "watch --once, next": line})


def time_pages(directory: Path, page: Page, timings: Timings) -> None:
    def click_button(name: str) -> None:
        page.get_by_role("button", name=name).click()

    def upload_csv(name: str) -> None:
        page.get_by_role("link", name="Data").click()
        page.get_by_role("button", name="Load the demo data").wait_for()
        wait_for_rerun(page)
        with record_duration(timings, "Page", f"upload to preview, {name}"):
            page.locator("input[type=file]").set_input_files(directory / f"{name}.csv")
            page.get_by_text("Channels:" if name == "series" else "Classes:").wait_for()

    server = AppServer(directory / "workspace")
    try:
        with record_duration(timings, "Page", "cold start to first screen"):
            page.goto(server.start().url)
            page.get_by_role("button", name="Try a real table").wait_for()
        time.sleep(8)  # simulated reading time, during which the workers import their modules
        upload_csv("table")
        click_button("Confirm and continue")
        page.get_by_role("button", name="Find wrong labels").wait_for()
        with record_duration(timings, "Page", "find wrong labels, to the pictures"):
            click_button("Find wrong labels")
            page.locator(".scatterlayer .point").first.wait_for(state="attached")
        with record_duration(timings, "Page", "first review card"):
            click_button("Review the suspects")
            page.locator(".evidence > *").first.wait_for()
        with record_duration(timings, "Page", "table view"):
            page.get_by_text("Table", exact=True).click()
            page.get_by_test_id("stDataFrame").wait_for()
        page.get_by_text("Export", exact=True).click()
        with record_duration(timings, "Page", "export as CSV"), page.expect_download():
            click_button("Download the table")
        with record_duration(timings, "Page", "results, with the classifiers"):
            page.get_by_role("link", name="Results").click()
            page.get_by_text("Random forests tell").wait_for()
        upload_csv("series")
        with record_duration(timings, "Page", "train, to the alarm chart"):
            click_button("Confirm and continue")
            page.locator(".scatterlayer .trace").first.wait_for(state="attached")
        with record_duration(timings, "Page", "start, with the open work counted"):
            page.get_by_role("link", name="Start").click()
            page.get_by_text("left to review").wait_for()
        upload_csv("events")
        click_button("Confirm and continue")
        page.get_by_role("button", name="Find wrong labels").wait_for()
        with record_duration(timings, "Page", "find wrong events, to the first card"):
            click_button("Find wrong labels")
            click_button("Review the suspects")
            page.locator(".card[data-row]").wait_for()
    finally:
        server.kill()


def write_inputs(directory: Path, row_count: int) -> None:
    series, marks = simulate_series(row_count)
    table, events = (make_table(row_count, has_events) for has_events in (False, True))
    frames = {
        "table": table,
        "events": events,
        "readings": events.drop(columns="label"),
        "tickets": build_tickets(events),
        "series": series,
        "marks": marks,
        "scoped": marks.assign(scope=["once", "schedule", "always"]),
    }
    for stem, frame in frames.items():
        frame.to_csv(directory / f"{stem}.csv", index=False)
    table.to_sql("samples", f"sqlite:///{directory / 'table.sqlite'}", index=False)


def build_tickets(events: pd.DataFrame) -> pd.DataFrame:
    """One ticket for each run of "leak" labels on a device."""
    table = events.sort_values(["device", "time"])
    run_ids = (table["label"] != table["label"].shift()).cumsum().rename("run")
    runs = table[table["label"] == "leak"].groupby(["device", run_ids])
    tickets = runs.agg(start=("time", "min"), end=("time", "max"), label=("label", "first"))
    return tickets.reset_index("device")


def measure_interfaces(row_count: int, interfaces: list[str]) -> Timings:
    timings: Timings = {}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_inputs(directory, row_count)
        if "page" in interfaces:
            with sync_playwright() as playwright:
                page = launch_chromium(playwright).new_page()
                page.set_default_timeout(600_000)
                time_pages(directory, page, timings)
            time_cli(directory, timings, WORKSPACE_COMMANDS)
        if "cli" in interfaces:
            time_cli(directory, timings, FILE_COMMANDS)
            time_watch(directory, timings, row_count)
        if "python" in interfaces:
            time_python(directory, timings)
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 300_000])
    parser.add_argument("--only", nargs="+", choices=INTERFACES, default=INTERFACES)
    arguments = parser.parse_args()
    for row_count in arguments.rows:
        timings = measure_interfaces(row_count, arguments.only)
        print(f"{row_count:,} rows")
        print(pd.DataFrame(timings, ["seconds", "CPU seconds"]).T.round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
