"""The workspace under test, and how a rule is declared."""

import tempfile
from dataclasses import dataclass, field
from functools import wraps
from itertools import count

from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
)

from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.jobs.worker import execute_run
from ldaad_core.workspace.records import Dataset
from ldaad_core.workspace.workspace import Workspace
from tests.support.expected_state import ExpectedSeries, ExpectedTable

AUTHORS = ("first user", "second user")

authors = st.sampled_from(AUTHORS)
# An index is reduced modulo the number of options that the current state offers.
indices = st.integers(0, 11)

RULE_PRECONDITIONS = {}


def declare_rule(is_enabled, **strategies):
    """Declare a rule with the precondition `is_enabled`. It sets `last_rule_name`."""

    def decorate_method(method):
        RULE_PRECONDITIONS[method.__name__] = is_enabled

        @wraps(method)
        def call_method(machine, **arguments):
            method(machine, **arguments)
            machine.last_rule_name = method.__name__

        return precondition(is_enabled)(rule(**strategies)(call_method))

    return decorate_method


def select_option(options, index):
    return options[index % len(options)]


def get_colleague(author):
    return select_option(AUTHORS, AUTHORS.index(author) + 1)


@dataclass(eq=False)
class TrackedDataset:
    """`expected` is an `ExpectedTable`, or an `ExpectedSeries` by series name."""

    record: Dataset
    expected: ExpectedTable | dict[str, ExpectedSeries]
    has_run: bool = False
    tabs: dict = field(default_factory=dict)
    sent_commands: list[tuple[str, dict]] = field(default_factory=list)

    @property
    def is_table(self):
        return isinstance(self.expected, ExpectedTable)


class BaseMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.workspace = Workspace(self.directory.name, database_url="")
        self.registry = ReviewRegistry(self.workspace)
        self.datasets, self.deleted_ids, self.queued_runs = {}, [], []
        self.file_numbers, self.last_rule_name = count(), None

    def teardown(self):
        self.workspace.close()
        self.directory.cleanup()

    def finish_run(self, run):
        execute_run(self.workspace, run)
        finished = self.workspace.runs.get(run.id)
        assert finished.state == "done", finished.message

    def store_command(self, dataset, author, command):
        assert self.send_command(dataset, author, command)
        dataset.sent_commands.append((author, command))
