// The review card's entry point: connects card.html and the keyboard to a ReviewSession.

/** @import { ComponentHost } from "../shared/lifecycle.js" */
/** @import { Card, ReviewResponse, RowComment, Verdict } from "./protocol.js" */

import {
  createElement,
  createKeyHint,
  isRepeatedClick,
  isTargetInside,
  setChildren,
  updateText,
} from "../shared/dom.js";
import { renderComponent } from "../shared/lifecycle.js";
import { RequestLoop } from "../shared/request_loop.js";
import { describeDecision, describeRetention, describeStep } from "./descriptions.js";
import { createEventPlots } from "./event_plot.js";
import { createCellItems, createCellList, createEvidence, createHeader } from "./evidence.js";
import {
  createComment,
  createCommentInput,
  createLabelButtons,
  createLabelSearch,
} from "./inputs.js";
import { ReviewSession } from "./session.js";

const RETRY_DELAY_MS = 1000;
const RESPONSE_TIMEOUT_MS = 5000;
const PANEL_NAMES = ["choose", "comment", "cells"];
const TEXT_INPUT_SELECTOR = "input:not([type=radio]), textarea, select";
const NAME_INPUT_SELECTOR = ".st-key-author input";
const CLOSED_MENU_SELECTOR = "[role=combobox]:not([aria-expanded=true])";

class ReviewCard {
  /** @type {string | null} One of PANEL_NAMES. */
  #panelName = null;
  /** @type {string | null} Identifies the rendered content; null forces a render. */
  #renderKey = null;
  /** @type {RowComment | null} The comment that the comment panel edits. */
  #editedComment = null;
  /** @type {number | null} In epoch ms. */
  #lastResponseTime = null;
  #listeners = new AbortController();

  /** @param {ComponentHost<ReviewResponse>} host */
  constructor(host) {
    this.host = host;
    this.root = /** @type {HTMLElement} */ (findRoot(host));
    const parts = /** @type {NodeListOf<HTMLElement>} */ (
      this.root.querySelectorAll("[data-part]")
    );
    /** @type {Record<string, HTMLElement>} */
    this.parts = Object.fromEntries([...parts].map((element) => [element.dataset.part, element]));
    this.buttons = [...this.root.querySelectorAll("button")].filter((button) => button.dataset.do);
    this.session = new ReviewSession(host.data);
    this.requests = new RequestLoop({
      retryDelayMs: RETRY_DELAY_MS,
      isRequestRequired: () => this.session.hasPendingWork,
      transmitRequest: (sequenceNumber) => this.#transmitRequest(sequenceNumber),
    });
    this.#bindButtons();
    this.#bindPageEvents();
  }

  /** @param {ComponentHost<ReviewResponse>} host */
  handleResponse(host) {
    const { data: response } = host;
    // An outdated response lists rows that have been decided since.
    if (!this.requests.acceptResponse(response.beat || null)) return;
    const isNewContext = this.#lastResponseTime === null || response.seat !== this.host.data.seat;
    this.host = host;
    this.#lastResponseTime = Date.now();
    if (this.session.applyResponse(response)) {
      this.#panelName = null;
      this.#editedComment = null;
      this.#renderKey = null;
    }
    // The dataset menu would keep the focus, and treat the shortcuts as search input.
    if (isNewContext && response.visible && document.activeElement?.matches(CLOSED_MENU_SELECTOR)) {
      this.root.focus({ preventScroll: true });
    }
    for (const [name, colour] of Object.entries(response.colours)) {
      this.root.style.setProperty(`--${name}`, colour);
    }
    this.#renderCard();
  }

  dispose() {
    this.session.saveDraft();
    this.#listeners.abort();
    this.requests.stop();
  }

  #bindButtons() {
    const { signal } = this.#listeners;
    for (const button of this.buttons) {
      const { key = "", do: command = "" } = button.dataset;
      button.setAttribute("aria-keyshortcuts", key);
      button.querySelector("kbd")?.remove();
      button.append(createKeyHint(key.toUpperCase()));
      // The second click of a double click would decide the next card unseen.
      button.addEventListener(
        "click",
        (event) => isRepeatedClick(event) || this.#executeCommand(command),
        { signal },
      );
    }
  }

  #bindPageEvents() {
    const { signal } = this.#listeners;
    const captureOptions = { signal, capture: true };
    document.addEventListener("keydown", (event) => this.#handleKey(event), captureOptions);
    document.addEventListener("click", suppressRepeatedClick, captureOptions);
    document.addEventListener("pointerdown", (event) => this.#handlePointer(event), { signal });
    document.addEventListener("focusout", (event) => this.#handleFocusOut(event), { signal });
    window.addEventListener("pagehide", () => this.session.saveDraft(), { signal });
  }

  /**
   * Navigation unmounts the card, so a draft is sent before an anchor's click. A change of view is
   * left to `applyResponse`: a request at that click could merge with it into a fragment rerun.
   * @param {PointerEvent} event
   */
  #handlePointer(event) {
    if (this.session.draft && isTargetInside(event, "a")) this.#showPanel(null);
  }

  /**
   * Decisions carry a typed name at once, although the server stores it only in the next rerun.
   * @param {FocusEvent} event
   */
  #handleFocusOut({ target }) {
    if (target instanceof HTMLInputElement && target.matches(NAME_INPUT_SELECTOR)) {
      this.session.typedAuthor = target.value.trim();
    }
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    if (this.parts.card.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape" && this.#panelName) {
      this.session.draft = null;
      return this.#showPanel(null);
    }
    const [origin] = event.composedPath();
    const target = origin instanceof Element ? origin : null;
    if (target?.matches(TEXT_INPUT_SELECTOR) || document.querySelector("[role=dialog]")) return;
    const key = event.key.toLowerCase();
    const button = [...this.root.querySelectorAll("button")].find(
      ({ dataset }) => dataset.key === key,
    );
    const isRepeatedEnter = event.repeat && key === "enter" && this.root.contains(target);
    if (button || isRepeatedEnter) event.preventDefault();
    if (!event.repeat) button?.click();
  }

  /** @param {string} command A button's `data-do`: a panel name, a history command or a verdict. */
  #executeCommand(command) {
    const { session } = this;
    if (PANEL_NAMES.includes(command)) {
      return this.#showPanel(this.#panelName === command ? null : command);
    }
    if (command === "undo") session.undoStep();
    else if (command === "redo") session.redoStep();
    else if (command === "split") session.toggleSplit();
    else if (command === "back") session.history.moveCursor(-1);
    else if (command === "next") session.history.moveCursor(1);
    else {
      const label = command === "accept" ? session.history.currentCard?.offer : null;
      session.decideCurrentCard(/** @type {Verdict} */ (command), label ?? null);
    }
    this.#showPanel(this.#panelName === "cells" ? "cells" : null);
    if (command === "split") {
      /** @type {HTMLElement | null} */ (this.root.querySelector("[data-bound=cut]"))?.focus();
    }
  }

  /**
   * Also saves the draft, renders the current card and sends the outbox.
   * @param {string | null} panelName
   * @param {RowComment | null} editedComment
   */
  #showPanel(panelName, editedComment = null) {
    this.session.saveDraft();
    this.#editedComment = editedComment;
    this.#panelName = panelName;
    this.#renderKey = null;
    this.#renderCard();
    this.parts.panel.querySelector("input")?.focus();
    this.requests.sendRequest();
  }

  /** @param {number} sequenceNumber */
  #transmitRequest(sequenceNumber) {
    const request = this.session.buildRequest(sequenceNumber, this.#panelName === "cells");
    this.host.setStateValue("sync", request);
    this.#renderSaveStatus();
  }

  #renderCard() {
    const { session, parts } = this;
    const { facts, done, visible, closed } = session.response;
    session.loadNextCard();
    const statistics = facts.map(([value, caption]) =>
      createElement("span", {}, createElement("b", {}, value), ` ${caption}`),
    );
    setChildren(parts.facts, statistics);
    parts.meter.style.width = `${100 * done}%`;
    parts.card.hidden = !visible || Boolean(closed);
    this.#renderSaveStatus();
    this.#renderButtons();
    this.#renderContent();
  }

  #renderButtons() {
    const { history, editableEvent, hasSelectedRows } = this.session;
    const event = history.currentCard?.event;
    this.parts.exclude.textContent = event ? "Exclude rows" : "Exclude row";
    this.parts.split.hidden = !event;
    this.parts.splitTitle.textContent = event?.cut === undefined ? "Split" : "Join";
    const [undoStep, redoStep] = [history.undoStack.at(-1), history.redoStack.at(-1)];
    this.parts.undo.textContent = undoStep ? `Undo: ${describeStep(undoStep)}` : "Undo";
    this.parts.redo.textContent = redoStep ? `Redo: ${describeStep(redoStep)}` : "Redo";
    /** @type {Record<string, boolean>} */
    const isEnabledByCommand = {
      undo: Boolean(undoStep),
      redo: Boolean(redoStep),
      back: history.cursor > 0,
      next: Boolean(history.revisitedStep),
      split: editableEvent !== null && editableEvent.end - editableEvent.start > 1,
    };
    for (const button of this.buttons) {
      button.disabled = !(isEnabledByCommand[button.dataset.do ?? ""] ?? hasSelectedRows);
    }
  }

  /** Skips unchanged content, so that the comment input keeps its text. */
  #renderContent() {
    const { parts } = this;
    const { response, history, pendingDecisions, editableEvent } = this.session;
    const { currentCard: card, revisitedStep: step } = history;
    const hasCells = this.#panelName === "cells" && response.cells?.row === card?.row;
    const cells = hasCells ? response.cells?.values : undefined;
    const subject = card?.row ?? [response.empty, pendingDecisions.length];
    const renderKey = JSON.stringify([response.seat, subject, Boolean(step), Boolean(cells)]);
    if (renderKey === this.#renderKey) return;
    this.#renderKey = renderKey;
    parts.card.dataset.row = String(card?.row ?? "");
    this.#renderHeader();
    setChildren(parts.identifiers, card && createCellItems(card.identifiers));
    setChildren(parts.comments, card && this.#createComments(card));
    const handleDrag = () => {
      this.#renderHeader();
      this.#renderButtons();
    };
    setChildren(
      parts.evidence,
      card?.event
        ? createEventPlots(card.event, editableEvent && handleDrag)
        : card && createEvidence(card),
    );
    parts.panel.hidden = !(card && this.#panelName);
    setChildren(parts.panel, card && this.#panelName && this.#createPanel(card, cells));
  }

  #renderHeader() {
    const { response, history, pendingDecisions } = this.session;
    const { currentCard: card, revisitedStep: step } = history;
    const emptyMessage = pendingDecisions.length ? "Waiting for the server" : response.empty;
    const previousDecision = step ? describeDecision(step.decision) : "";
    setChildren(
      this.parts.top,
      card ? createHeader(card, previousDecision) : createElement("h2", {}, emptyMessage),
    );
  }

  /** @param {Card} card */
  #createComments(card) {
    const { session } = this;
    return session.history.listComments(card).map((comment) => {
      const actions = {
        onEdit: () => this.#showPanel("comment", comment),
        onRemove: () => {
          session.saveDraft();
          session.draft = { card, text: "", commentId: comment.commentId };
          this.#showPanel(null);
        },
      };
      return createComment(comment, comment.author === session.response.author ? actions : null);
    });
  }

  /**
   * @param {Card} card
   * @param {[column: string, value: string][] | undefined} cells
   */
  #createPanel(card, cells) {
    const { session } = this;
    if (this.#panelName === "cells") return cells ? createCellList(cells) : "Loading";
    if (this.#panelName === "choose") {
      const { classes, labelKeys } = session.response;
      const selectLabel = (/** @type {string} */ label) => {
        session.decideCurrentCard("relabel", label);
        this.#showPanel(null);
      };
      return labelKeys
        ? createLabelButtons(classes, labelKeys, selectLabel)
        : createLabelSearch(classes, selectLabel);
    }
    const editedComment = this.#editedComment;
    return createCommentInput(
      editedComment?.comment ?? "",
      (text) => {
        session.draft = { card, text, commentId: editedComment?.commentId };
      },
      () => this.#showPanel(null),
    );
  }

  #renderSaveStatus() {
    const { saving, problem, card } = this.parts;
    const { response, outbox, rejectionMessage } = this.session;
    const pendingCount = outbox.entries.length;
    const idleText = rejectionMessage ? "Not saved" : card.hidden ? "" : "All saved";
    const pendingText = `${pendingCount} not saved${response.closed ? "" : " yet"}`;
    updateText(saving, pendingCount ? pendingText : idleText);
    saving.classList.toggle("pending", pendingCount > 0);

    const responseAgeMs = Date.now() - (this.#lastResponseTime ?? 0);
    const isTimedOut = Math.min(responseAgeMs, outbox.getMaxAgeMs()) > RESPONSE_TIMEOUT_MS;
    const cause =
      response.problem || rejectionMessage || (isTimedOut ? "The server does not answer." : "");
    const isRetrying = cause && pendingCount && !response.closed && !rejectionMessage;
    updateText(
      problem,
      isRetrying ? `${cause} ${describeRetention(outbox.hasUnpersistedEntry())}` : cause,
    );
    problem.hidden = !cause;
  }
}

/**
 * The page rerenders between two clicks, so the second would reach the next Undo or conflict.
 * @param {MouseEvent} event
 */
function suppressRepeatedClick(event) {
  if (isRepeatedClick(event) && isTargetInside(event, "[data-testid=stButton]")) {
    event.stopPropagation();
  }
}

/** @param {ComponentHost<ReviewResponse>} host */
function findRoot(host) {
  return host.parentElement.querySelector(".desk");
}

/** @param {ComponentHost<ReviewResponse>} host */
export default function renderReviewCard(host) {
  const root = findRoot(host); // Null if the component was unmounted while its modules loaded.
  return root ? renderComponent(root, host, ReviewCard) : undefined;
}
