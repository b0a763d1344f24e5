// The alarm panel's entry point: connects a series view or the fleet view to the server.
// One request is in flight at a time, and it is repeated until its response arrives.

/** @import { ComponentHost } from "../shared/lifecycle.js" */
/** @import { ActionCommand, ActionFields, AlarmResponse, View } from "./protocol.js" */

import { createElement, setChildren } from "../shared/dom.js";
import { renderComponent } from "../shared/lifecycle.js";
import { Outbox } from "../shared/outbox.js";
import { RequestLoop } from "../shared/request_loop.js";
import { button as createButton } from "./dom.js";
import { loadPlotly } from "./figure.js";
import { FleetView } from "./fleet.js";
import { SeriesView } from "./series_view.js";

// The server holds each of these requests until the scores change, or for its long-poll timeout.
const BUSY_POLL_DELAY_MS = 10;
const BUSY_FLEET_POLL_DELAY_MS = 700;
const IDLE_POLL_DELAY_MS = 2500;
const ERROR_RETRY_DELAY_MS = 1500;
const RESPONSE_TIMEOUT_MS = 4000;
const UNSAVED_WARNING_DELAY_MS = 1200;

class AlarmPanel {
  /** @type {Record<string, string>} The stamp of each displayed part. */
  #partStamps = {};
  /** @type {string[]} */
  #rejectionMessages = [];
  #isLastActionSaved = false;
  #statusKey = "";
  #badge = createElement(".badge", { role: "status" });
  #alert = createElement(".alert", { role: "alert" });
  #listeners = new AbortController();

  /** @param {ComponentHost<AlarmResponse>} host */
  constructor(host) {
    const { dataset, series, account } = host.data;
    this.host = host;
    this.response = host.data;
    /** @type {Outbox<ActionCommand, "made">} Another account's entries wait for its sign-in. */
    this.outbox = new Outbox(
      `ldaad:alarms:${dataset}:`,
      "made",
      (command) => (command.account ?? account) === account,
    );
    this.requests = new RequestLoop({
      retryDelayMs: RESPONSE_TIMEOUT_MS,
      isRequestRequired: () =>
        !document.hidden || this.outbox.entries.length > 0 || Boolean(this.response.busy),
      transmitRequest: (sequenceNumber) => this.#transmitRequest(sequenceNumber),
    });
    this.view = this.#createView();
    this.root = createElement(".desk", { tabIndex: -1 }, this.view.node, this.#alert);
    host.parentElement.append(this.root);
    if (series) loadPlotly().catch(() => {}); // The chart reports the error when it renders.

    const { signal } = this.#listeners;
    document.addEventListener("keydown", (event) => this.response.deleted || this.view.key(event), {
      signal,
    });
    document.addEventListener("visibilitychange", () => this.requests.enqueueRequest(), { signal });
    this.requests.enqueueRequest();
  }

  /** @param {ComponentHost<AlarmResponse>} host */
  handleResponse(host) {
    const { data: response } = host;
    this.host = host;
    // An outdated response names an outdated undo target.
    if (!this.requests.acceptResponse(response.number)) return;
    this.response = response;
    const changedParts = Object.entries(response.parts).filter(
      ([name, { stamp }]) => stamp !== this.#partStamps[name],
    );
    for (const [name, { stamp }] of changedParts) this.#partStamps[name] = stamp;
    const acknowledgedEntries = this.outbox.removeEntries(Object.keys(response.acknowledged));
    const rejectedEntries = acknowledgedEntries.filter(
      ({ action }) => response.acknowledged[action],
    );
    if (acknowledgedEntries.length) this.#isLastActionSaved = !rejectedEntries.length;
    this.view.receive(Object.fromEntries(changedParts));
    this.view.node.inert = Boolean(response.deleted);
    for (const entry of rejectedEntries) {
      this.#reportRejection(entry, response.acknowledged[entry.action]);
    }
    this.#renderStatus();
    if (!this.requests.isAwaitingResponse) this.requests.scheduleRequest(this.#getPollDelayMs());
  }

  dispose() {
    this.requests.stop();
    this.#listeners.abort();
    this.view.close();
    this.root.remove();
  }

  /** @returns {View} */
  #createView() {
    const { dataset, series } = this.response;
    const context = {
      dataset,
      series,
      badge: this.#badge,
      act: (/** @type {ActionFields} */ fields) => this.#submitAction(fields),
      send: () => this.requests.enqueueRequest(),
      open: (/** @type {string} */ name) => this.host.setTriggerValue("open", name),
      copyMarks: (/** @type {string[]} */ ids) => this.host.setTriggerValue("copy", ids),
    };
    return /** @type {View} */ (series ? new SeriesView(context) : new FleetView(context));
  }

  #getPollDelayMs() {
    const { trouble: requestError, busy, series } = this.response;
    if (requestError) return ERROR_RETRY_DELAY_MS;
    if (this.requests.hasQueuedRequest) return 0;
    if (!busy) return IDLE_POLL_DELAY_MS;
    return series ? BUSY_POLL_DELAY_MS : BUSY_FLEET_POLL_DELAY_MS;
  }

  /** @param {number} sequenceNumber */
  #transmitRequest(sequenceNumber) {
    this.host.setStateValue("request", {
      ...this.view.wanted,
      number: sequenceNumber,
      have: this.#partStamps,
      actions: this.outbox.entries,
    });
    this.#renderStatus();
  }

  /** @param {ActionFields} fields */
  #submitAction(fields) {
    const { series, account } = this.response;
    this.outbox.addEntry({ series, ...fields, account });
    this.requests.enqueueRequest();
    this.#clearRejections();
    setTimeout(() => this.#renderStatus(), UNSAVED_WARNING_DELAY_MS + 50);
  }

  /**
   * The alert quotes the entry's note, unless the view has restored it to its form.
   * @param {ActionCommand} entry
   * @param {string} reason
   */
  #reportRejection(entry, reason) {
    const { series, deleted } = this.response;
    const isShownInForm =
      entry.series === series && !deleted && this.view.refused?.({ ...entry, refusal: reason });
    if (isShownInForm) return;
    if (!this.#rejectionMessages.includes(reason)) this.#rejectionMessages.push(reason);
    if (entry.note) this.#rejectionMessages.push(`Your note was: “${entry.note}”`);
  }

  #clearRejections() {
    this.#rejectionMessages = [];
    this.#renderStatus();
  }

  #isSaveOverdue() {
    const { outbox, response } = this;
    if (!outbox.entries.length) return false;
    return Boolean(response.trouble) || outbox.getMaxAgeMs() > UNSAVED_WARNING_DELAY_MS;
  }

  /** @returns {[state: string, badgeText: string]} */
  #getStatus() {
    const { busy, trouble: requestError, deleted } = this.response;
    const pendingCount = this.outbox.entries.length;
    if (deleted) return ["deleted", "Deleted"];
    if (this.#isSaveOverdue()) {
      return [
        "unsaved",
        `${pendingCount} ${pendingCount === 1 ? "change" : "changes"} not saved yet`,
      ];
    }
    if (pendingCount) return ["saving", "Saving…"];
    if (busy) return ["busy", busy];
    return this.#isLastActionSaved && !requestError ? ["saved", "Saved"] : ["idle", ""];
  }

  #getAlertMessage() {
    const { trouble: requestError, failure } = this.response;
    const isOverdue = this.#isSaveOverdue();
    const message =
      [...new Set([requestError, ...this.#rejectionMessages])].filter(Boolean).join(" ") ||
      (failure && `The marks are saved, but could not be applied. ${failure}`) ||
      (isOverdue && this.requests.isTimedOut ? "The server is not answering." : "");
    if (!message || !isOverdue) return message;
    return this.outbox.hasUnpersistedEntry()
      ? `${message} Keep this tab open: the browser cannot store your changes.`
      : `${message} This browser keeps your changes, and sends them again.`;
  }

  #createAlertButton() {
    const { trouble: requestError, failure } = this.response;
    if (requestError) return null;
    if (this.#rejectionMessages.length)
      return createButton("Dismiss", () => this.#clearRejections());
    return failure && createButton("Try again", () => this.#submitAction({ type: "retry" }));
  }

  #renderStatus() {
    this.view.showPending(this.outbox.entries);
    const [state, badgeText] = this.#getStatus();
    const message = this.#getAlertMessage();
    const statusKey = `${badgeText}|${message}`;
    if (statusKey === this.#statusKey) return;
    this.#statusKey = statusKey;
    this.root.dataset.state = state;
    setChildren(this.#badge, badgeText);
    setChildren(
      this.#alert,
      message && [createElement("span", {}, message), this.#createAlertButton()],
    );
  }
}

/** @param {ComponentHost<AlarmResponse>} host */
export default function renderAlarmPanel(host) {
  const key = JSON.stringify([host.data.dataset, host.data.series]);
  return renderComponent(host.parentElement, host, AlarmPanel, key);
}
