"""The whole machine, with the rules for a dataset of either kind."""

from hypothesis.stateful import (
    initialize,
    invariant,
)

from harness.alarms import encode_csv
from ldaad_core.flows import datasets
from ldaad_core.flows.alarms.actions.commands import decode_command
from ldaad_core.flows.alarms.runs import scheduling
from ldaad_core.flows.alarms.runs.schema import TrainOptions
from ldaad_core.flows.alarms.updates import update_alarms
from ldaad_core.flows.review.registry import ReviewRegistry
from ldaad_core.tables.roles.labelled import guess_roles
from ldaad_core.tables.roles.series import guess_series_roles
from ldaad_core.workspace.workspace import Workspace
from tests.support.expected_state import ExpectedSeries, ExpectedTable
from tests.support.state_machine.base import (
    AUTHORS,
    TrackedDataset,
    authors,
    declare_rule,
    indices,
    select_option,
)
from tests.support.state_machine.fleet import (
    FLEET_FILENAME,
    HISTORY_ROW_COUNT,
    SERIES_NAMES,
    TIMES,
    build_fleet_rows,
    record_fleet_file,
)
from tests.support.state_machine.marks import MarkMachine, build_mark_command
from tests.support.state_machine.tables import (
    CLEANING_OPTIONS,
    TABLES,
    TableMachine,
)


class FlowMachine(TableMachine, MarkMachine):
    def list_missing_filenames(self):
        return [name for name in (*TABLES, FLEET_FILENAME) if name not in self.datasets]

    def list_datasets(self, is_confirmed):
        tracked = self.datasets.values()
        return [dataset for dataset in tracked if bool(dataset.record.job) == is_confirmed]

    def list_sent_commands(self):
        tracked = self.datasets.values()
        return [(dataset, *entry) for dataset in tracked for entry in dataset.sent_commands]

    def send_command(self, dataset, author, command):
        """Return whether `command` was acknowledged as stored."""
        if dataset.is_table:
            view = self.sync_tab(dataset, author, command.get("source", "queue"), [command])
            return command["action"] in set(view.acknowledged_actions) - set(view.refused_actions)
        commands, submit = [decode_command(command)], self.queued_runs.append
        update = update_alarms(
            self.workspace, dataset.record.id, command["series"], commands, author, submit
        )
        return update.acknowledgements[command["action"]] == ""

    def add_dataset(self, filename):
        if filename in TABLES:
            frame = TABLES[filename]
            expected = ExpectedTable(frame["label"].tolist())
        else:
            frame = build_fleet_rows(next(self.file_numbers), 0, HISTORY_ROW_COUNT)
            expected = {name: ExpectedSeries() for name in SERIES_NAMES}
            record_fleet_file(expected, filename, frame, replace_rows=False)
        record = datasets.add_file(self.workspace, filename, encode_csv(frame))
        self.datasets[filename] = TrackedDataset(record, expected)
        return self.datasets[filename]

    def confirm_roles(self, dataset):
        table = datasets.read_dataset(self.workspace, dataset.record)
        if dataset.is_table:
            roles = guess_roles(table, label="label")
            dataset.record = datasets.confirm_table(self.workspace, dataset.record, roles)
        else:
            roles = guess_series_roles(table, split=["host"])
            dataset.record = datasets.confirm_series(self.workspace, dataset.record, roles)

    def run_dataset(self, dataset, author):
        if dataset.is_table:
            context = self.registry.open_context(dataset.record)
            self.finish_run(context.add_cleaning_run(CLEANING_OPTIONS, 0, author))
        else:
            if dataset.has_run:
                options, submit = TrainOptions(fit=list(SERIES_NAMES)), self.queued_runs.append
                scheduling.start_training(
                    self.workspace, dataset.record.id, author, submit, options
                )
            self.train_fleet(dataset)
        dataset.has_run = True

    @initialize()
    def create_datasets(self):
        for filename in self.list_missing_filenames():
            dataset = self.add_dataset(filename)
            self.confirm_roles(dataset)
            self.run_dataset(dataset, AUTHORS[0])

    @declare_rule(list_missing_filenames, index=indices)
    def upload_file(self, index):
        self.add_dataset(select_option(self.list_missing_filenames(), index))

    @declare_rule(lambda machine: machine.datasets, index=indices)
    def confirm_dataset(self, index):
        """Confirming the same roles again must keep all runs and actions."""
        candidates = self.list_datasets(is_confirmed=False) or list(self.datasets.values())
        self.confirm_roles(select_option(candidates, index))

    @declare_rule(lambda machine: machine.list_datasets(True), author=authors, index=indices)
    def start_run(self, author, index):
        """The first run of a dataset that has none; else a rerun."""
        confirmed = self.list_datasets(is_confirmed=True)
        candidates = [dataset for dataset in confirmed if not dataset.has_run] or confirmed
        self.run_dataset(select_option(candidates, index), author)

    @declare_rule(list_sent_commands, index=indices)
    def resend_command(self, index):
        assert self.send_command(*select_option(self.list_sent_commands(), index))

    @declare_rule(lambda machine: machine.last_rule_name != "reopen_workspace")
    def reopen_workspace(self):
        """A server restart. The browsers keep their cards."""
        self.workspace.close()
        self.workspace = Workspace(self.directory.name, database_url="")
        self.workspace.runs.interrupt_all()
        self.registry = ReviewRegistry(self.workspace)
        for dataset in self.datasets.values():
            for tab in dataset.tabs.values():
                tab.session = None

    @declare_rule(
        lambda machine: machine.find_fleet() and len(machine.list_tables()) == len(TABLES),
        author=authors,
        index=indices,
    )
    def delete_dataset(self, author, index):
        """A command from a page that was open before the deletion must not be stored."""
        dataset = self.datasets.pop(select_option(list(self.datasets), index))
        if dataset.is_table:
            self.sync_tab(dataset, author)
            command = self.build_card_command(dataset, author, 0, "exclude")
        else:
            command = build_mark_command(SERIES_NAMES[0], TIMES[0], TIMES[1], "incident")
        self.workspace.datasets.delete(dataset.record.id)
        self.deleted_ids.append(dataset.record.id)
        assert not self.send_command(dataset, author, command)

    @invariant()
    def check_datasets(self):
        stored_ids = {record.id for record in self.workspace.datasets.list_datasets()}
        assert stored_ids == {dataset.record.id for dataset in self.datasets.values()}
        for dataset_id in self.deleted_ids:
            assert self.workspace.decisions.read(dataset_id) == []
            assert self.workspace.marks.read(dataset_id) == []
