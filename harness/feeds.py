"""A simulated clock and sample source, and a webhook receiver on loopback."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from ldaad_core.connectors.http import ConnectorError
from ldaad_core.flows.monitoring.durations import DAY, MINUTE
from ldaad_core.flows.monitoring.sources import SampleBatch

START = 20_000 * DAY  # 4 October 2024, 00:00 UTC
NOISE_LENGTH = 100_003


class SimulatedSource:
    """A daily cycle with noise for each of `names`, as a function of time alone.

    `offsets` has (name, start, end, offset); a NaN offset removes the samples. `now` is the clock.
    """

    def __init__(self, names=("a",), now=START, amplitude=0.0):
        self.names, self.now, self.amplitude = list(names), now, amplitude
        self.offsets, self.is_down = [], False
        self._noise = np.random.default_rng(0).normal(size=NOISE_LENGTH)

    def get_time(self):
        return self.now

    def add_offset(self, name, start, step_count, offset, step=MINUTE):
        self.offsets.append((name, start, start + (step_count - 1) * step, offset))

    def compute_values(self, name, times, step=MINUTE):
        seed = zlib.crc32(name.encode())
        values = 100 + self._noise[(times // step + seed) % NOISE_LENGTH]
        values += self.amplitude * np.sin(2 * np.pi * (times % DAY / DAY))
        for offset_name, start, end, offset in self.offsets:
            if offset_name == name:
                values[(times >= start) & (times <= end)] += offset
        return values

    def fetch_samples(self, start, end, step):
        if self.is_down:
            raise ConnectorError("The simulated source is down.")
        times, batches = np.arange(start, end + 1, step), []
        for name in self.names:
            values = self.compute_values(name, times, step)
            if (is_present := ~np.isnan(values)).any():
                labels = {"instance": name}
                batches.append(SampleBatch(labels, times[is_present], values[is_present, None]))
        return batches


class WebhookReceiver:
    """A context manager that records each POST in `requests`, and answers with `status`."""

    def __enter__(self):
        self.requests, self.alerts, self.status, self.headers, self.body = [], [], 200, {}, b""
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                content = self.rfile.read(int(self.headers["Content-Length"]))
                receiver.requests.append((self.path, self.headers, content))
                if receiver.status == 200 and content.startswith(b"{"):
                    receiver.alerts += json.loads(content)["alerts"]
                self.send_response(receiver.status)
                for name, value in receiver.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(receiver.body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def list_changes(self):
        """The status, the kind and the `instance` label of each accepted alert."""
        return [
            (alert["status"], alert["labels"]["ldaad_kind"], alert["labels"].get("instance"))
            for alert in self.alerts
        ]
