"""The route that serves the components' ES modules."""

import re
from urllib.parse import urljoin

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from ldaad_core.ui.frontend import build_frontend_routes, modules


def clear_module_caches():
    modules._read_modules.cache_clear()
    modules._compute_version.cache_clear()


@pytest.fixture
def client():
    yield TestClient(Starlette(routes=build_frontend_routes()))
    clear_module_caches()


def test_every_module_and_its_imports_are_served_as_javascript(client):
    urls = modules.get_module_urls()
    assert {"review/card.js", "alarms/panel.js"} <= urls.keys()
    for url in urls.values():
        response = client.get(url)
        assert response.headers["content-type"] == "text/javascript; charset=utf-8"
        assert response.headers["cache-control"].startswith("private")
        for specifier in re.findall(r' from "(.+)";', response.text):
            assert urljoin(url, specifier) in urls.values()


@pytest.mark.parametrize("path", ["modules.py", "review/protocol.d.ts", "shared/missing.js"])
def test_other_files_are_not_served(client, path):
    url = modules.get_module_urls()["shared/dom.js"].replace("shared/dom.js", path)
    assert client.get(url).status_code == 404


def test_a_changed_module_changes_every_url(client, tmp_path, monkeypatch):
    monkeypatch.setattr(modules, "FRONTEND_DIRECTORY", tmp_path)
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/unchanged.js").write_text("export {};")
    urls = []
    for value in (1, 2):
        (tmp_path / "shared/changed.js").write_text(f"export default {value};")
        clear_module_caches()
        urls.append(modules.get_module_urls()["shared/unchanged.js"])
    assert [client.get(url).status_code for url in urls] == [404, 200]
