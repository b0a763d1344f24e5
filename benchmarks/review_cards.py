"""How long the next card takes, on a small and a large table: in the server and in Chromium."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright

from benchmarks.review_events import decide_card
from harness.app import AppServer, launch_chromium
from harness.tables import (
    add_table,
    create_review_session,
    simulate_noisy_table,
    simulate_ticket_table,
)
from ldaad_core.flows.review.session import ReviewSession
from ldaad_core.workspace.workspace import Workspace

DECISION_COUNT = 100
# Milliseconds from keydown to the frame that displays another card.
MEASURE_KEY_TO_PAINT = """async (card) => {
  const [row, start] = [card.dataset.row, performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
  do await new Promise(requestAnimationFrame); while ([row, ""].includes(card.dataset.row));
  return performance.now() - start;
}"""


def make_table(row_count: int, has_events: bool) -> pd.DataFrame:
    if has_events:
        table = simulate_ticket_table(8, row_count // 8)[0]
    else:
        table = simulate_noisy_table(row_count)[0].drop(columns="id")
    noise_features = np.random.default_rng(1).normal(size=(len(table), 17)).round(3)
    return table.join(pd.DataFrame(noise_features).add_prefix("reading_"))


def measure_server_latencies(session: ReviewSession) -> list[float]:
    """Milliseconds to store a decision, lease cards of which one is new, and count progress."""
    lease_cards = partial(session.lease_cards, "simulated", "simulated", "queue", True)
    latencies, cards = [], lease_cards()[0]
    for _ in range(DECISION_COUNT):
        start = time.perf_counter()
        decide_card(session, cards[0], cards[0].alternative)
        cards = lease_cards()[0]
        session.count_progress()
        latencies.append(1000 * (time.perf_counter() - start))
        time.sleep(0.1)
    return latencies


def measure_browser_latencies(page: Page, url: str) -> list[float]:
    page.goto(url)
    page.locator(".evidence > *").first.wait_for(timeout=120_000)
    latencies = []
    for _ in range(DECISION_COUNT):
        latencies.append(page.locator(".card").evaluate(MEASURE_KEY_TO_PAINT))
        time.sleep(0.1)
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument(
        "--events", action="store_true", help="event cards; 200,000 rows have enough events"
    )
    arguments, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        workspace, page = Workspace(Path(directory) / "w"), launch_chromium(playwright).new_page()
        server = AppServer(workspace.directory).start()
        try:
            for row_count in arguments.rows:
                dataset = add_table(workspace, make_table(row_count, arguments.events))
                server_latencies = measure_server_latencies(
                    create_review_session(workspace, dataset)
                )
                browser_latencies = measure_browser_latencies(
                    page, f"{server.url}/review?dataset={dataset.id}"
                )
                page.goto("about:blank")
                results[f"{row_count:,} rows"] = {
                    f"{stage}, {name} (ms)": np.percentile(latencies, level)
                    for stage, latencies in {
                        "server": server_latencies,
                        "key to paint": browser_latencies,
                    }.items()
                    for name, level in {"median": 50, "95th percentile": 95}.items()
                }
        finally:
            server.kill()
    table = pd.DataFrame(results)
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(2).to_string())


if __name__ == "__main__":
    main()
