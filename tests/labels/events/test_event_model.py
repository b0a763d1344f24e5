"""Finding omitted, spurious and shifted events with `LDAAD.fit(times=...)`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from harness.tickets import corrupt_tickets, list_label_runs, simulate_recordings
from ldaad_core import LDAAD
from ldaad_core.errors import InputError


def fit_table(table, labels, **arguments):
    arguments = {"groups": table.device, "times": table.time} | arguments
    return LDAAD(random_state=0, n_jobs=1).fit(table.filter(like="x"), labels, **arguments)


def list_events(table):
    return [run for run in list_label_runs(table) if table.label[run.start] != "normal"]


def compute_overlap(mask, run):
    """Intersection over union of the rows in `mask` and those in the slice `run`."""
    return mask[run].sum() / (mask.sum() + (~mask[run]).sum())


@pytest.fixture(scope="module")
def story():
    """Three devices with one error of each kind, as (table, labels, rows by kind, cleaner)."""
    table = simulate_recordings(device_count=3, faults=("leak", "jam"), row_count=1500)
    events, labels = list_events(table), table.label.copy()
    gap_middle = (events[7].stop + events[8].start) // 2
    errors = {
        "omitted": events[1],
        "late start": slice(events[5].start, events[5].start + 25),
        "spurious": slice(gap_middle - 25, gap_middle + 25),
        "wrong class": events[11],
    }
    labels.iloc[errors["omitted"]] = labels.iloc[errors["late start"]] = "normal"
    labels.iloc[errors["spurious"]] = "leak"
    labels.iloc[errors["wrong class"]] = "jam" if labels[events[11].start] == "leak" else "leak"
    return table, labels, errors, fit_table(table, labels)


@pytest.mark.parametrize("kind", ["omitted", "late start", "spurious", "wrong class"])
def test_each_error_is_one_event_with_the_true_label(story, kind):
    table, _, errors, cleaner = story
    report, run = cleaner.report_, errors[kind]
    middle = (run.start + run.stop) // 2
    is_member = (report.event == report.event[middle]).to_numpy(bool, na_value=False)
    assert compute_overlap(is_member, run) > 0.75
    assert report.proposed[middle] == table.label[middle]


def test_few_correct_rows_are_suspects_and_no_anomaly_is_changed(story):
    table, labels, _, cleaner = story
    report = cleaner.report_
    assert report.event.notna().equals(report.proposed != labels)
    assert report.event[labels == table.label].notna().mean() < 0.01
    assert (report.action[labels != "normal"] == "keep").all()
    assert np.allclose(cleaner.probabilities_.sum(axis=1), 1)


def test_the_order_of_a_devices_rows_does_not_matter(story):
    table, labels, _, cleaner = story
    shuffled = table.sample(frac=1, random_state=0)
    report = fit_table(shuffled, labels[shuffled.index]).report_.sort_index()
    assert np.allclose(report.p_wrong, cleaner.report_.p_wrong)


@pytest.mark.parametrize("device_count", [1, 2])
def test_one_or_two_devices_are_enough(device_count):
    table = simulate_recordings(device_count, row_count=4000 // device_count)
    labels = corrupt_tickets(table, rate=0.15, seed=1)
    p_wrong = fit_table(table, labels).report_.p_wrong
    assert average_precision_score(labels != table.label, p_wrong) > 0.85


def test_a_table_over_the_memory_budget_is_judged_from_every_third_row(story, monkeypatch):
    table, labels, _, _ = story
    monkeypatch.setattr("ldaad_core.labels.events.views.MAX_VIEW_BYTES", 50_000)
    p_wrong = fit_table(table[:-1], labels[:-1]).report_.p_wrong
    assert average_precision_score((labels != table.label)[:-1], p_wrong) > 0.85


def test_single_wrong_rows_among_runs_are_found():
    table = simulate_recordings(device_count=3)
    is_wrong = np.random.default_rng(0).random(len(table)) < 0.05
    labels = np.where((table.label == "fault") != is_wrong, "fault", "normal")
    assert average_precision_score(is_wrong, fit_table(table, labels).report_.p_wrong) > 0.9


def test_features_without_signal_give_no_suspect():
    table = simulate_recordings(size=0)
    assert fit_table(table, table.label).report_.p_wrong.max() < 0.5


def test_own_probabilities_are_pooled_and_trusted_rows_settle_their_run():
    table = simulate_recordings(size=0)
    labels, run = table.label.copy(), list_events(table)[3]
    labels.iloc[run] = "normal"
    noise = np.random.default_rng(0).normal(0, 0.2, len(table))
    p_fault = (np.where(table.label == "fault", 0.75, 0.25) + noise).clip(0.01, 0.99)
    pred_probs = np.column_stack([p_fault, 1 - p_fault])
    report = fit_table(table, labels, pred_probs=pred_probs).report_
    assert compute_overlap(report.event.notna().to_numpy(), run) > 0.75
    is_trusted = table.index.isin(range(run.start, run.stop, 8))
    report = fit_table(table, labels, pred_probs=pred_probs, trusted=is_trusted).report_
    assert report.event.isna().all()


def test_rows_without_a_time_or_a_label_are_kept():
    table = simulate_recordings(device_count=3)
    run = list_events(table)[2]
    labels = table.label.mask(table.index.isin(range(run.start, run.stop)))
    cleaner = fit_table(table, labels, times=table.time.mask(table.index < 5))
    report = cleaner.report_
    assert (report.proposed[run] == "fault").mean() > 0.8 and report.event[run].isna().all()
    assert not cleaner.judged_[:5].any() and (report.action[:5] == "keep").all()


def test_independent_rows_with_times_are_judged_as_with_groups_of_times():
    table = simulate_recordings(device_count=1, row_count=600).sample(frac=1, random_state=0)
    times = pd.date_range("2026-01-01", periods=len(table), freq="D")
    with_times = fit_table(table, table.label, groups=None, times=times).report_
    with_groups = fit_table(table, table.label, groups=times, times=None).report_
    assert with_times.drop(columns="event").equals(with_groups.drop(columns="event"))
    assert with_groups.event.isna().all()


@pytest.mark.parametrize(
    ("times", "message"),
    [(["soon"] * 400, "contains 'soon'"), ([None] * 400, "only missing"), ([1, 2], "has 2")],
)
def test_unusable_times_are_refused(times, message):
    table = simulate_recordings(device_count=1, row_count=400, event_rows=20)
    with pytest.raises(InputError, match=message):
        fit_table(table, table.label, times=times)
