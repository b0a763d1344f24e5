"""Runs a config's feeds in a thread of the app's process."""

import threading

from ldaad_core.flows.monitoring.config import WatchConfig
from ldaad_core.flows.monitoring.watcher import Watcher
from ldaad_core.workspace.workspace import Workspace


class BackgroundWatcher:
    """Starts at once. Raises `InputError` for a refused query, like `ldaad watch`."""

    def __init__(self, workspace: Workspace, config: WatchConfig) -> None:
        self.watcher = Watcher(workspace, config)
        self.watcher.prepare()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self.watcher.run, args=(self._stop,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self.watcher.close()
