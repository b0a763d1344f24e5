"""Times `read_table` beside `pandas.read_csv` on simulated CSV files.

Run: python -m benchmarks.reading [--rows N] [--repeats N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from ldaad_core.tables.export.writer import write_frame
from ldaad_core.tables.reader import read_table


def simulate_table(row_count: int) -> pd.DataFrame:
    """Return 20 columns: 15 floats, 3 integers, a category and a label."""
    rng = np.random.default_rng(0)
    columns: dict[str, np.ndarray] = {
        f"level_{index}": rng.normal(50, 30, row_count).round(4) for index in range(15)
    }
    columns |= {f"count_{index}": rng.integers(0, 10_000, row_count) for index in range(3)}
    columns["site"] = rng.choice(["north", "south", "east", "west"], row_count)
    columns["label"] = rng.choice(["normal", "fault"], row_count)
    return pd.DataFrame(columns)


def read_frame_and_cells(path: Path) -> pd.DataFrame:
    """Return the frame after loading the cells too, as an export does."""
    table = read_table(path)
    return table.frame[table.cells.columns]


def measure_read_time(
    read: Callable[[], pd.DataFrame], expected: pd.DataFrame, repeats: int
) -> str:
    """Return the minimum wall and CPU seconds over `repeats` calls of `read`, formatted."""
    wall_seconds, cpu_seconds = [], []
    for _ in range(repeats):
        started, cpu_started = time.perf_counter(), time.process_time()
        frame = read()
        wall_seconds.append(time.perf_counter() - started)
        cpu_seconds.append(time.process_time() - cpu_started)
        if not frame.equals(expected):
            raise SystemExit("A reader returned other values than were written.")
        del frame
    return f"{min(wall_seconds):7.2f} {min(cpu_seconds):7.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    expected = simulate_table(arguments.rows)
    text = write_frame(expected, "csv")
    with tempfile.TemporaryDirectory() as directory:
        plain_path, german_path = Path(directory, "clean.csv"), Path(directory, "german.csv")
        plain_path.write_bytes(text)
        title = "Prüfstand 2\n\n".encode()
        german_path.write_bytes(title + text.translate(bytes.maketrans(b",.", b";,")))
        readers = {
            ("clean", "pandas.read_csv"): lambda: pd.read_csv(plain_path),
            ("clean", "read_table"): lambda: read_table(plain_path).frame,
            ("clean", "read_table, then its cells"): lambda: read_frame_and_cells(plain_path),
            ("decimal commas, title", "pandas.read_csv, told the dialect"): lambda: pd.read_csv(
                german_path, sep=";", decimal=",", skiprows=2
            ),
            ("decimal commas, title", "read_table"): lambda: read_table(german_path).frame,
        }
        print(f"{arguments.rows:,} rows x 20 columns, {len(text) / 1e6:.0f} MB")
        print(f"{'file':22} {'reader':34} {'wall s':>7} {'CPU s':>7}")
        for (file, reader), read in readers.items():
            print(f"{file:22} {reader:34} {measure_read_time(read, expected, arguments.repeats)}")


if __name__ == "__main__":
    main()
