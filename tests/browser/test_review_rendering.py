"""The card when Streamlit's renders overlap, as they do on a busy machine."""

import pytest

from harness.tables import add_table, create_review_session, simulate_noisy_table
from ldaad_core.workspace.workspace import Workspace
from tests.support.review_page import open_review, press_keys, read_saved_entries

# Streamlit awaits import() of the component's blob URL before each render. This extends that
# wait: while `window.pendingRenders` is an array, a render blocks until its entry is called.
DEFER_RENDERS = """{
  const createUrl = URL.createObjectURL;
  const wrap = (url) => `import render from "${url}";
    export default async (host) => {
      if (window.pendingRenders) await new Promise((resume) => pendingRenders.push(resume));
      return render(host);
    }`;
  URL.createObjectURL = (blob) =>
    createUrl(blob.type === "text/javascript" ? new Blob([wrap(createUrl(blob))], blob) : blob);
}"""


@pytest.fixture
def session(server, page):
    workspace = Workspace(server.directory)
    session = create_review_session(workspace, add_table(workspace, simulate_noisy_table()[0]))
    page.add_init_script(DEFER_RENDERS)
    open_review(page, server, session).evaluate("window.pendingRenders = []")
    return session


def test_a_decision_after_a_superseded_render_is_stored(page, session):
    rows = [press_keys(page, "a")]
    page.wait_for_function("pendingRenders.length >= 2")
    page.evaluate("pendingRenders.shift()()")
    rows += [press_keys(page, "a"), press_keys(page, "a")]
    assert len(set(rows)) == 3
    page.evaluate("pendingRenders.forEach((resume) => resume()); window.pendingRenders = null")
    assert read_saved_entries(page, session) == [(row, "accept") for row in rows]


def test_an_outdated_response_does_not_display_a_decided_row_again(page, session):
    rows = [press_keys(page, "a")]
    page.wait_for_function("pendingRenders.length >= 1")
    rows.append(press_keys(page, "a"))
    page.evaluate("window.resumeOutdated = pendingRenders[0]; window.pendingRenders = null")
    read_saved_entries(page, session)
    page.evaluate("resumeOutdated()")
    rows += [press_keys(page, "a"), press_keys(page, "a")]
    assert len(set(rows)) == 4
    assert read_saved_entries(page, session) == [(row, "accept") for row in rows]
