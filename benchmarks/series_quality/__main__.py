"""Ranking, injected faults and SKAB, for the whole detector or without one of its parts.

Run: python -m benchmarks.series_quality DATA [--without PART ...]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.series_quality.ablations import ABLATIONS, remove_part
from benchmarks.series_quality.vus import compute_vus_pr
from ldaad_core import UnifiedVAE

FAULT_ROWS, FAULT_POSITION_COUNT = 240, 2
SKAB_TRAINING_ROWS, SKAB_RECORDING_COUNT = 400, 10


def measure_ranking(directory: Path) -> dict[str, float]:
    """TSB-AD's protocol: fit on the start, without times, and score the whole series."""
    values = []
    for entry in pd.read_csv(directory / "index.csv").itertuples():
        table = pd.read_parquet(directory / f"{entry.name}.parquet")
        series = table.drop(columns=["timestamp", "label"]).to_numpy(float)
        model = UnifiedVAE(random_state=0).fit(series[: entry.train_end])
        scores = model.detect(series)["score"].fillna(0).to_numpy()
        values.append(compute_vus_pr(table["label"].to_numpy(bool), scores, entry.vus_window))
    return {"VUS-PR": float(np.mean(values))}


def measure_injected_faults(directory: Path) -> dict[str, float]:
    """Each series of one channel is fitted on its first half, and gets faults in its second."""
    coverages, clean_shares = [], []
    for path in sorted(directory.glob("*.parquet")):
        series = pd.read_parquet(path).drop_duplicates("timestamp").set_index("timestamp")
        if series.shape[1] > 1:
            continue
        channel, half = series.iloc[:, 0].astype(float), len(series) // 2
        model = UnifiedVAE(random_state=0).fit(channel[:half])
        is_clean_alarm = model.detect(channel)["alarm"].to_numpy()
        clean_shares.append(is_clean_alarm[half:].mean())
        for start in np.linspace(half, len(channel), FAULT_POSITION_COUNT + 2)[1:-1].astype(int):
            rows = slice(start, start + FAULT_ROWS)
            for values in _iterate_faults(channel, rows):
                faulty = channel[: rows.stop + model.lookahead_].copy()
                faulty.iloc[rows] = values
                is_alarm = model.detect(faulty[-model.context_ :])["alarm"][faulty.index[rows]]
                coverages.append(is_alarm[~is_clean_alarm[rows]].mean())
    return {
        "faults detected": float(np.mean(np.array(coverages) > 0)),
        "fault rows in alarm": float(np.nanmean(coverages)),
        "clean rows in alarm": float(np.mean(clean_shares)),
        "fault count": len(coverages),
    }


def measure_skab(path: Path, *, is_whole_history: bool) -> dict[str, float]:
    """SKAB's protocol trains on each recording's first 400 rows, and pools the counts."""
    table = pd.read_parquet(path)
    table["label"] = table["label"] != table["label"].mode()[0]
    recordings = [rows for _, rows in table.groupby("device") if rows["label"].any()]
    if is_whole_history:
        recordings = recordings[:: len(recordings) // SKAB_RECORDING_COUNT][:SKAB_RECORDING_COUNT]
    first_row, parts = 0 if is_whole_history else SKAB_TRAINING_ROWS, []
    for recording in recordings:
        series = recording.set_index("timestamp").drop(columns=["device", "label"])
        model = UnifiedVAE(random_state=0).fit(series[: first_row or None])
        parts.append(recording.assign(alarm=model.detect(series)["alarm"].array)[first_row:])
    result = pd.concat(parts)
    is_hit = result["alarm"] & result["label"]
    f1 = 2 * is_hit.sum() / (result["alarm"].sum() + result["label"].sum())
    if not is_whole_history:
        return {"SKAB F1": f1, "SKAB recordings": len(recordings)}
    return {
        "whole SKAB F1": f1,
        "whole SKAB detected": is_hit.groupby(result["device"]).any().sum(),
    }


def _iterate_faults(channel: pd.Series, rows: slice) -> Iterator[np.ndarray | float]:
    """A shift, a drift, a stuck value, more noise, less noise, and an inverted cycle."""
    values, size = channel.iloc[rows].to_numpy(), np.ptp(channel.quantile([0.1, 0.9]))
    noise = np.random.default_rng(0).normal(0, channel.diff().abs().median(), len(values))
    yield values + size
    yield values - np.linspace(0, 2 * size, len(values))
    yield values[0]
    yield values + 6 * noise
    yield channel.rolling(31, center=True).mean().iloc[rows].to_numpy()
    yield 2 * channel.median() - values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", nargs="*", choices=ABLATIONS, default=list(ABLATIONS))
    arguments = parser.parse_args()
    skab_path = arguments.data / "events" / "skab.parquet"
    for part in arguments.without:
        with remove_part(part):
            figures = measure_ranking(arguments.data / "benchmark")
            figures |= measure_injected_faults(arguments.data / "backgrounds")
            figures |= measure_skab(skab_path, is_whole_history=True)
            if part in ("nothing", "relations"):
                figures |= measure_skab(skab_path, is_whole_history=False)
        print(f"Without {part}:", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()), flush=True)


if __name__ == "__main__":
    main()
