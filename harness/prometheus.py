"""Real Prometheus and Alertmanager servers on loopback."""

import json
import shutil
import subprocess

import urllib3

from harness.app import find_free_port, wait_until

PROGRAMS = ("prometheus", "promtool", "prometheus-alertmanager")
NO_PROMETHEUS_MESSAGE = (
    "These tests need Prometheus and Alertmanager "
    "(Debian: apt-get install prometheus prometheus-alertmanager)."
)


def has_prometheus():
    return all(map(shutil.which, PROGRAMS))


class _Server:
    """A context manager. `start` after `kill` keeps the port and the data."""

    def __init__(self, directory, program, config, *flags):
        self.directory, address = directory, f"127.0.0.1:{find_free_port()}"
        self.url = f"http://{address}"
        directory.mkdir(exist_ok=True)
        (directory / "config.yml").write_text(json.dumps(config))
        self._command = [program, "--config.file=config.yml", f"--web.listen-address={address}"]
        self._command += flags

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(self._command, cwd=self.directory, stderr=log)
        wait_until(self._is_ready)
        return self

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        assert self._process.poll() is None, (self.directory / "log").read_text()
        try:
            return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False


class PrometheusServer(_Server):
    """`samples` has (seconds since 1970, value) pairs by series, such as `up{job="a"}`."""

    def __init__(self, directory, samples):
        flags = ("--storage.tsdb.path=data", "--storage.tsdb.retention.time=100y")
        super().__init__(directory, "prometheus", {}, *flags)
        lines = [f"{name} {value} {time}\n" for name in samples for time, value in samples[name]]
        (directory / "samples").write_text("".join(lines) + "# EOF\n")
        command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"]
        command += ["--max-block-duration=1000h"]
        subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)


class AlertmanagerServer(_Server):
    """Notifies `receiver_url` of each alert, `group_wait` after it arrives."""

    def __init__(self, directory, receiver_url, group_wait="300ms"):
        route = {"receiver": "test", "group_by": ["..."], "group_wait": group_wait}
        receiver = {"name": "test", "webhook_configs": [{"url": receiver_url}]}
        config = {"route": route | {"group_interval": "300ms"}, "receivers": [receiver]}
        flags = ("--storage.path=data", "--cluster.listen-address=")
        super().__init__(directory, "prometheus-alertmanager", config, *flags)

    def list_active_alerts(self):
        return urllib3.request("GET", f"{self.url}/api/v2/alerts").json()


class ScrapingPrometheusServer(_Server):
    """Scrapes `/metrics` at `address` with the bearer `token`."""

    def __init__(self, directory, address, token):
        job = {
            "job_name": "ldaad",
            "scrape_interval": "2s",
            "honor_labels": True,
            "authorization": {"credentials": token},
            "static_configs": [{"targets": [address]}],
        }
        flags = ("--storage.tsdb.path=data", "--scrape.discovery-reload-interval=100ms")
        super().__init__(directory, "prometheus", {"scrape_configs": [job]}, *flags)

    def query(self, expression):
        response = urllib3.request("GET", f"{self.url}/api/v1/query", fields={"query": expression})
        return response.json()["data"]["result"]
