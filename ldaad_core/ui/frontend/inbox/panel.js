// The inbox's entry point: polls the server, and reports whether the commands are saved.

/** @import { ComponentHost } from "../shared/lifecycle.js" */
/** @import { InboxResponse, Summary } from "./protocol.js" */

import { createElement, updateText } from "../shared/dom.js";
import { renderComponent } from "../shared/lifecycle.js";
import { RequestLoop } from "../shared/request_loop.js";
import { Actions } from "./actions.js";
import { createButton, renderIfChanged } from "./elements.js";
import { InboxView } from "./view.js";
import { PreviousVisit } from "./visit.js";

const POLL_DELAY_MS = 1500;
const THUMBNAIL_POLL_DELAY_MS = 100;
const RESPONSE_TIMEOUT_MS = 6000;
const UNSAVED_WARNING_DELAY_MS = 2000;

class InboxPanel {
  /** @type {Summary | null} */
  #summary = null;
  /** @type {string[]} Refusals stay until they are dismissed. */
  #refusals = [];
  #message = "";
  #error = "";
  #isLastActionSaved = false;
  /** @type {string | null} The visit in the latest request. */
  #sentVisit = null;
  #headline = createElement(".headline", { role: "status" });
  #hint = createElement(".faint.hint");
  #badge = createElement(".badge", { role: "status" });
  #warnings = createElement(".warnings");
  #alert = createElement(".alert", { role: "alert" });
  #undoButton = createButton("Undo", () => this.view.undoLastCommand(), { key: "U" });
  #listeners = new AbortController();

  /** @param {ComponentHost<InboxResponse>} host */
  constructor(host) {
    const { account_id: account, linked_event_id: linkedEventId } = host.data;
    this.host = host;
    this.actions = new Actions(account);
    this.visit = new PreviousVisit(account);
    this.requests = new RequestLoop({
      retryDelayMs: RESPONSE_TIMEOUT_MS,
      isRequestRequired: () => !document.hidden || this.actions.outbox.entries.length > 0,
      transmitRequest: (sequenceNumber) => this.#transmitRequest(sequenceNumber),
    });
    this.view = new InboxView(this.actions, linkedEventId, {
      requestUpdate: () => this.#requestUpdate(),
      showMessage: (message) => {
        this.#message = message;
        this.#renderStatus();
      },
      setVisit: (token) => {
        this.visit.setToken(token);
        this.#requestUpdate();
      },
    });
    const status = createElement(
      ".status",
      {},
      createElement(".words", {}, this.#headline, this.#hint),
      this.#badge,
      createElement(".undo-buttons", {}, this.#undoButton),
    );
    this.root = createElement(
      ".desk.inbox",
      {},
      status,
      this.#warnings,
      this.view.node,
      this.#alert,
    );
    host.parentElement.append(this.root);
    const { signal } = this.#listeners;
    document.addEventListener("keydown", (event) => this.view.handleKey(event), { signal });
    document.addEventListener("visibilitychange", () => this.requests.enqueueRequest(), { signal });
    this.#requestUpdate();
  }

  /** @param {ComponentHost<InboxResponse>} host */
  handleResponse(host) {
    const { data: response } = host;
    const { requests, actions, view } = this;
    this.host = host;
    const wasAwaitingResponse = requests.isAwaitingResponse;
    if (!requests.acceptResponse(response.number)) return;
    const isLatest = wasAwaitingResponse && !requests.isAwaitingResponse;
    this.#error = response.error;
    if (response.summary && !response.error) {
      const pendingCount = actions.outbox.entries.length;
      const refusals = actions.acknowledgeEntries(response.acknowledgements);
      if (actions.outbox.entries.length < pendingCount) this.#isLastActionSaved = !refusals.length;
      this.#refusals.push(...refusals);
      this.#summary = response.summary;
      if (isLatest && this.#sentVisit === this.visit.getToken())
        this.visit.setToken(response.visit);
      view.receiveResponse(response, isLatest);
    }
    view.render();
    this.#renderStatus();
    if (!requests.isAwaitingResponse) requests.scheduleRequest(this.#getPollDelayMs());
  }

  dispose() {
    this.requests.stop();
    this.#listeners.abort();
    this.view.close();
    this.root.remove();
  }

  #getPollDelayMs() {
    if (this.#error) return POLL_DELAY_MS;
    if (this.requests.hasQueuedRequest) return 0;
    return this.view.lacksThumbnail() ? THUMBNAIL_POLL_DELAY_MS : POLL_DELAY_MS;
  }

  #requestUpdate() {
    this.requests.enqueueRequest();
    this.view.render();
    this.#renderStatus();
  }

  /** @param {number} sequenceNumber */
  #transmitRequest(sequenceNumber) {
    this.#sentVisit = this.visit.getToken();
    this.host.setStateValue("request", {
      ...this.view.buildRequest(),
      number: sequenceNumber,
      commands: this.actions.outbox.entries,
      is_visible: !document.hidden,
      visit: this.#sentVisit,
      last_action: this.actions.lastStep?.entry.action ?? null,
    });
    this.#renderStatus();
  }

  /** @returns {[state: string, badgeText: string]} */
  #getSaveState() {
    const { outbox } = this.actions;
    const count = outbox.entries.length;
    if (!count) return this.#isLastActionSaved ? ["saved", "Saved"] : ["idle", ""];
    if (!this.#error && outbox.getMaxAgeMs() < UNSAVED_WARNING_DELAY_MS)
      return ["saving", "Saving…"];
    return ["unsaved", `${count} ${count === 1 ? "change" : "changes"} not saved yet`];
  }

  #describeOutage() {
    const { outbox } = this.actions;
    const problem = this.#error || (this.requests.isTimedOut ? "The server is not answering." : "");
    if (!problem) return "";
    if (!outbox.entries.length) return `${problem} This list may be out of date.`;
    return outbox.hasUnpersistedEntry()
      ? `${problem} Keep this tab open: the browser cannot store your changes.`
      : `${problem} This browser keeps your changes, and sends them again.`;
  }

  #renderStatus() {
    const { headline = "Loading…", hint = "", warnings = [] } = this.#summary ?? {};
    const [state, badgeText] = this.#getSaveState();
    const { lastStep } = this.actions;
    this.root.dataset.state = state;
    updateText(this.#headline, headline);
    updateText(this.#hint, hint);
    updateText(this.#badge, badgeText);
    this.#undoButton.disabled = !lastStep;
    updateText(this.#undoButton.children[0], lastStep ? `Undo: ${lastStep.label}` : "Undo");
    renderIfChanged(this.#warnings, warnings, () =>
      warnings.map((warning) => createElement(".ldaad-notice.error", { role: "alert" }, warning)),
    );
    const messages = [...new Set([...this.#refusals, this.#message])].filter(Boolean);
    const text = [this.#describeOutage(), ...messages].filter(Boolean).join(" ");
    const dismissMessages = () => {
      [this.#refusals, this.#message] = [[], ""];
      this.#renderStatus();
    };
    renderIfChanged(this.#alert, text, () => [
      text && createElement("span", {}, text),
      messages.length > 0 && createButton("Dismiss", dismissMessages),
    ]);
  }
}

/** @param {ComponentHost<InboxResponse>} host */
export default function renderInbox(host) {
  const key = JSON.stringify([host.data.account_id, host.data.linked_event_id]);
  return renderComponent(host.parentElement, host, InboxPanel, key);
}
