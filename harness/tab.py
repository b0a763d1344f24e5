"""Simulated browser tabs that speak Streamlit's WebSocket protocol to a real server.

With twenty real Chromium pages, a benchmark would measure Chromium.
"""

import json
import random
from contextlib import ExitStack

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from ldaad_core.workspace.records import generate_id


class SimulatedTab:
    """An open page. `data` is what the server last sent to the page's component."""

    def __init__(self, server, page, dataset_id):
        self._page, self._query = page, f"dataset={dataset_id}"
        self._component_id = self._fragment_id = self._page_hash = ""
        self._exit_stack = ExitStack()
        connection = connect(
            f"ws://127.0.0.1:{server.port}/_stcore/stream",
            additional_headers={"Cookie": f"ldaad_browser={generate_id()}"},
            proxy=None,
            max_size=None,
            compression=None,
            open_timeout=60,
        )
        self._socket = self._exit_stack.enter_context(connection)
        self.data, self._button_ids = None, {}
        self.rerun_page()

    def close(self):
        self._exit_stack.close()

    def rerun_page(self, **state):
        """Send the component's `state`, or rerun the whole page without one. Returns `data`."""
        if state:
            return self._send_rerun(
                self._fragment_id, id=self._component_id, json_value=json.dumps(state)
            )
        return self._send_rerun()

    def click_button(self, label):
        self._send_rerun(id=self._button_ids[label], trigger_value=True)

    def _send_rerun(self, fragment="", **widget):
        message = BackMsg()
        request = message.rerun_script
        request.page_name, request.query_string = self._page, self._query
        request.page_script_hash, request.fragment_id = self._page_hash, fragment
        if widget:
            request.widget_states.widgets.add(**widget)
        self._socket.send(message.SerializeToString())
        while self._handle_message(ForwardMsg.FromString(self._socket.recv(timeout=120))):
            pass
        return self.data

    def _handle_message(self, message):
        """Returns False when the script run has finished."""
        if message.HasField("navigation"):
            self._page_hash = message.navigation.page_script_hash
        if button := message.delta.new_element.button.id:
            self._button_ids[message.delta.new_element.button.label] = button
        if message.delta.new_element.HasField("bidi_component"):
            component = message.delta.new_element.bidi_component
            self._component_id, self._fragment_id = component.id, message.delta.fragment_id
            self.data = json.loads(component.json or component.mixed.json)
        is_finished = message.HasField("script_finished")
        return not is_finished or message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN


class ReviewTab(SimulatedTab):
    """`saved` lists the (action, row) pairs that the server has acknowledged."""

    def __init__(self, server, dataset_id, name):
        super().__init__(server, "review", dataset_id)
        self._name, self._client_id = name, generate_id()
        self.saved, self.errors = [], []

    def submit_action(self):
        card, action = self.data["cards"][0], generate_id()
        decision = {
            "action": action,
            "verdict": "accept",
            "label": card["offer"],
            "source": "queue",
        }
        decision |= {name: card[name] for name in ("row", "seen", "confidence")}
        decision |= {"author": self._name, "desk": self._client_id, "reading": self.data["reading"]}
        sync = {"outbox": self.data["outbox"], "resumed": self.data["seat"], "presses": [decision]}
        response = self.rerun_page(sync=sync)
        if action in response["answered"] and not response["problem"]:
            self.saved.append((action, card["row"]))
        else:
            self.errors.append(response.get("problem") or "no response")


class AlarmTab(SimulatedTab):
    """Marks random intervals. `saved` lists the acknowledged (start, end) pairs."""

    def __init__(self, server, series):
        self._name, self._times, self._stamps_by_part = series.name, series.scored.times, {}
        self._rng = random.Random(len(series.log))
        self.saved, self.errors = [], []
        super().__init__(server, "alarms", series.dataset_id)

    def submit_action(self):
        start_index = self._rng.randrange(len(self._times) - 20)
        span = (
            int(self._times[start_index]),
            int(self._times[start_index + self._rng.randrange(1, 20)]),
        )
        mark = {"type": "mark", "kind": "false_alarm", "spans": [[*map(str, span)]]}
        action = generate_id()
        response = self.send_actions(mark | {"action": action, "series": self._name})
        if response["acknowledged"].get(action) == "":
            self.saved.append(span)
        else:
            self.errors.append(response["trouble"] or response["acknowledged"].get(action))

    def send_actions(self, *actions):
        response = self.rerun_page(request={"actions": actions, "have": self._stamps_by_part})
        self._stamps_by_part |= {name: part["stamp"] for name, part in response["parts"].items()}
        return response
