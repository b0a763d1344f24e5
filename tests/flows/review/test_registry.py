"""A dataset has one lock, one decision state and one set of leases, even after eviction."""

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.flows import datasets
from ldaad_core.flows.review.registry import MAX_CACHED_DATASETS, ReviewRegistry
from ldaad_core.tables.roles.labelled import Roles

TABLE, _ = simulate_noisy_table(200, noise=0.2)


def test_an_evicted_dataset_keeps_its_lock_state_and_leases(workspace):
    registry, dataset = ReviewRegistry(workspace), add_table(workspace, TABLE)
    session = create_review_session(workspace, dataset, registry)
    assert registry.open_session(dataset) is session
    leased_rows = {card.row for card in session.lease_cards("first", "first", "queue")[0]}
    for _ in range(MAX_CACHED_DATASETS):
        registry.open_context(add_table(workspace, TABLE))
    reloaded = registry.open_session(dataset)
    assert reloaded is not session
    assert reloaded.lock is session.lock and reloaded.state is session.state
    cards = reloaded.lease_cards("second", "second", "queue")[0]
    assert cards and leased_rows.isdisjoint(card.row for card in cards)


def test_other_features_share_the_state_and_another_label_column_does_not(workspace):
    registry, dataset = ReviewRegistry(workspace), add_table(workspace, TABLE)
    context = registry.open_context(dataset)
    for label_column, is_shared in (("label", True), ("site", False)):
        dataset = datasets.confirm_table(workspace, dataset, Roles(label_column, ["flow"]))
        reopened = registry.open_context(dataset)
        assert reopened.lock is context.lock
        assert (reopened.state is context.state) == is_shared
