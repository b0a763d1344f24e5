"""The Alarms page in Chromium: marking, zooming, and drawing beside `st.plotly_chart`."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
from playwright.sync_api import Page, expect, sync_playwright

from harness import alarm_page
from harness.alarms import add_series
from harness.app import AppServer, find_free_port, launch_chromium, wait_for_rerun, wait_until
from ldaad_core.flows.alarms.runs.scheduling import ensure_trained
from ldaad_core.jobs import worker
from ldaad_core.tables.export.writer import write_frame
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace

START, STEP, SPIKE_INTERVAL_ROWS = pd.Timestamp("2006-01-01"), pd.Timedelta("1min"), 2500
# Seconds from the next key or click to the first frame after each condition holds.
TIMER_SCRIPT = """(conditions) => {
  const start = new Promise((resolve) => ["keydown", "pointerdown"].forEach((name) =>
    addEventListener(name, () => resolve(performance.now()), { once: true, capture: true })));
  window.timings = start.then(async (since) => {
    const timings = [];
    for (const condition of conditions) {
      do await new Promise(requestAnimationFrame); while (!eval(condition));
      await new Promise(requestAnimationFrame);
      timings.push((performance.now() - since) / 1000);
    }
    return timings;
  });
}"""
PEER_APP = """
import pandas as pd, plotly.graph_objects as go, streamlit as st
data = st.cache_resource(pd.read_parquet)({path!r})
for trace in ("Scatter", "Scattergl"):
    st.button(trace, key=trace)
trace = "Scattergl" if st.session_state["Scattergl"] else "Scatter"
shown = data if st.session_state[trace] else data[:100]
st.plotly_chart(go.Figure(getattr(go, trace)(x=shown["time"], y=shown["value"], mode="lines")))
"""


def simulate_series(row_count: int) -> pd.DataFrame:
    """A daily cycle with noise, and a harmless spike every `SPIKE_INTERVAL_ROWS` rows."""
    values = np.sin(np.arange(row_count) * 2 * np.pi / 1440)
    values += np.random.default_rng(0).normal(0, 0.05, row_count)
    values[SPIKE_INTERVAL_ROWS::SPIKE_INTERVAL_ROWS] += 3
    return pd.DataFrame(
        {"time": pd.date_range(START, periods=row_count, freq=STEP), "value": values}
    )


def get_trained_dataset(workspace: Workspace, row_count: int) -> Dataset:
    """Reuse the dataset of `row_count` rows if `workspace` has one, to skip the training."""
    name = f"{row_count} rows"
    if matches := [
        dataset for dataset in workspace.datasets.list_datasets() if dataset.name == name
    ]:
        return matches[0]
    dataset = add_series(workspace, write_frame(simulate_series(row_count), "parquet"), name)
    ensure_trained(workspace, dataset.id, "simulated", partial(worker.execute_run, workspace))
    return dataset


def time_key_press(page: Page, key: str, *conditions: str) -> list[float]:
    page.evaluate(TIMER_SCRIPT, list(conditions))
    page.keyboard.press(key)
    return list(page.evaluate("window.timings"))


def time_marking(page: Page, repeats: int) -> list[float]:
    """From the key to silenced alarms in the chart, and to the whole series being up to date."""
    times = []
    for _ in range(repeats + 1):  # the first waits for the worker to load its libraries
        first, last = (pd.Timestamp(edge, unit="ms") for edge in alarm_page.get_chart_range(page))
        spike, radius = START + 2 * SPIKE_INTERVAL_ROWS * STEP, (last - first) / 350
        alarm_page.select_range(page, spike - radius, spike + radius)
        redrawn, done = "document.querySelector('.flag.silenced')", "[data-state=saved]"
        times.append(time_key_press(page, "f", redrawn, f"document.querySelector('{done}')"))
        page.keyboard.press("u")
        expect(page.locator(".flag.silenced")).to_have_count(0)
        alarm_page.wait_until_applied(page)
    return list(np.median(times[1:], axis=0))


def time_zooming(page: Page, repeats: int) -> float:
    """From the key to the new detail, halving the view again and again and back out."""
    times = []
    for key in "+" * repeats + "-" * repeats:
        before = page.locator(".chart").get_attribute("data-detail")
        times += time_key_press(
            page, key, f"document.querySelector('.chart').dataset.detail !== '{before}'"
        )
    return median(times)


def time_drawing(page: Page, server: AppServer, small: Dataset, large: Dataset) -> float:
    """From choosing the series, with the page already showing another, to its chart."""
    alarm_page.open_alarms_page(page, server, small)
    wait_for_rerun(page)
    before = page.locator(".chart").get_attribute("data-detail")
    page.get_by_role("combobox", name="Dataset").click()
    option = page.get_by_role("option", name=large.name, exact=True)
    option.hover()
    detail = "document.querySelector('.chart')?.dataset.detail"
    page.evaluate(TIMER_SCRIPT, [f"![undefined, '{before}'].includes({detail})"])
    option.click()
    return float(page.evaluate("window.timings")[0])


def time_peer_drawing(page: Page, directory: Path, row_count: int) -> dict[str, float]:
    """Plots only the values; the component also plots the band, two scores and the alarms."""
    simulate_series(row_count).to_parquet(directory / "peer.parquet")
    (directory / "peer.py").write_text(PEER_APP.format(path=str(directory / "peer.parquet")))
    port, times = find_free_port(), {}
    command = [sys.executable, "-m", "streamlit", "run", str(directory / "peer.py")]
    command += [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    command += ["--browser.gatherUsageStats=false", "--logger.level=error"]
    with subprocess.Popen(command) as peer:
        try:
            wait_until(partial(is_responding, f"http://localhost:{port}/_stcore/health"))
            for trace in ("Scatter", "Scattergl"):
                page.goto(f"http://localhost:{port}")
                page.locator(".js-plotly-plot .main-svg").first.wait_for()
                plotted = "document.querySelector('.js-plotly-plot')?._fullData?.[0]?._length"
                page.evaluate(TIMER_SCRIPT, [f"{plotted} === {row_count}"])
                page.get_by_role("button", name=trace, exact=True).click()
                times[trace] = page.evaluate("window.timings")[0]
        finally:
            peer.kill()
    return times


def is_responding(url: str) -> bool:
    try:
        build_opener(ProxyHandler({})).open(url, timeout=5).close()
    except OSError:
        return False
    return True


def measure_page(
    page: Page, server: AppServer, datasets: list[Dataset], repeats: int
) -> dict[str, float]:
    small, medium, large, huge = datasets
    results = {}
    first = [time_drawing(page, server, small, large) for _ in range(3)]
    results[f"Draw, {large.name}"] = median(first)
    results[f"Draw, {large.name}, first time after a start"] = first[0]
    alarm_page.open_alarms_page(page, server, small)
    results[f"Mark to redraw, {small.name}"] = time_marking(page, repeats)[0]
    alarm_page.open_alarms_page(page, server, large)
    results[f"Mark to redraw, {large.name}, all in view"] = time_marking(page, repeats)[0]
    alarm_page.zoom_to_range(page, START, START + 15_000 * STEP)
    in_view, rest = time_marking(page, repeats)
    results[f"Mark to redraw, {large.name}, 15000 in view"] = in_view
    results["  until the rest has followed"] = rest
    for dataset in (medium, huge):
        alarm_page.open_alarms_page(page, server, dataset)
        results[f"Zoom, {dataset.name}"] = time_zooming(page, repeats)
    return results


def print_timings(times: dict[str, float]) -> None:
    for name, seconds in times.items():
        print(f"{name:<56}{seconds:6.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=4, default=[15_000, 10**5, 10**6, 10**7])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workspace", type=Path, help="keep the trained series here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory, sync_playwright() as playwright:
        workspace = Workspace(arguments.workspace or Path(temporary_directory, "workspace"))
        datasets = [get_trained_dataset(workspace, row_count) for row_count in arguments.rows]
        page = launch_chromium(playwright).new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        server = AppServer(workspace.directory).start()
        try:
            results = measure_page(page, server, datasets, arguments.repeats)
        finally:
            server.kill()
        print_timings(results)
        peer = time_peer_drawing(page, Path(temporary_directory), arguments.rows[2])
        print_timings(
            {
                f"Draw, {datasets[2].name}, st.plotly_chart with {trace}": seconds
                for trace, seconds in peer.items()
            }
        )


if __name__ == "__main__":
    main()
