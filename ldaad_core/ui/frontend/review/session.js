// The review card's state, without DOM access. A decision is bound to the displayed
// row here, in the browser, and the next card is one that the server has already sent.

/** @import { Card, DecisionCommand, DecisionFields, ReviewResponse } from "./protocol.js" */

import { generateId } from "../shared/ids.js";
import { Outbox } from "../shared/outbox.js";
import { ReviewHistory } from "./history.js";
import { countRows, createOverlapTest, listSelectedRanges, splitCard } from "./selection.js";

const TAB_ID = generateId();

export class ReviewSession {
  history = new ReviewHistory();
  /** @type {{ card: Card, text: string, commentId?: string } | null} An unsubmitted comment. */
  draft = null;
  /** A name that the user has typed, until the server confirms it. */
  typedAuthor = "";
  /** The reason for the latest rejected decision, until the next decision. */
  rejectionMessage = "";

  /** @param {ReviewResponse} response */
  constructor(response) {
    this.response = response;
    this.outbox = loadOutbox(response.outbox);
  }

  /** The server sends the history until a request confirms that it has been restored. */
  get hasPendingWork() {
    const { visible, history, closed } = this.response;
    const isHistoryPending = visible && (!this.history.isRestored || Boolean(history));
    return !closed && (this.outbox.entries.length > 0 || isHistoryPending);
  }

  /** Unacknowledged decisions. The server may still list their rows as undecided. */
  get pendingDecisions() {
    const { entries } = this.outbox;
    const undoneIds = new Set(entries.map((entry) => entry.undoes));
    return entries.filter(
      ({ verdict, action }) =>
        verdict !== "comment" && verdict !== "undo" && !undoneIds.has(action),
    );
  }

  /** False without a card, or if an event's bounds enclose none of its rows. */
  get hasSelectedRows() {
    const card = this.history.currentCard;
    return card !== null && countRows(listSelectedRanges(card)) > 0;
  }

  /** The event whose bounds can be changed. Those of a decided event are fixed. */
  get editableEvent() {
    return this.history.revisitedStep ? null : (this.history.currentCard?.event ?? null);
  }

  /**
   * Returns whether the history was reset.
   * @param {ReviewResponse} response
   */
  applyResponse(response) {
    const isNewContext = response.seat !== this.response.seat;
    if (isNewContext || response.closed) this.saveDraft();
    if (isNewContext) this.typedAuthor = "";
    if (response.outbox !== this.response.outbox) this.outbox = loadOutbox(response.outbox);
    this.response = response;
    const isRejected = this.outbox.entries.some(({ action }) => response.refused.includes(action));
    if (isRejected) {
      this.saveDraft();
      this.rejectionMessage = response.problem ?? "";
    }
    // Rows may have been decided or undone in another view, so the server's log is restored.
    if (isNewContext || isRejected) this.history = new ReviewHistory();
    this.outbox.removeEntries(response.answered);
    const { history, outbox } = this;
    const isRestorable = !history.isRestored && !history.revisitedStep && !outbox.entries.length;
    if (response.history && isRestorable) history.restoreStacks(response.history);
    return isNewContext || isRejected;
  }

  /**
   * @param {number} sequenceNumber
   * @param {boolean} includeCells Whether to request all cells of the current row.
   */
  buildRequest(sequenceNumber, includeCells) {
    const { response, history } = this;
    return {
      outbox: response.outbox,
      presses: this.outbox.entries,
      cells: includeCells ? history.currentCard?.row : null,
      resumed: history.isRestored ? response.seat : null,
      beat: sequenceNumber,
    };
  }

  loadNextCard() {
    this.history.ensureUndecidedCard(() => {
      const isOutdated = createOverlapTest(this.pendingDecisions);
      return this.response.cards.find((card) => !isOutdated(card));
    });
  }

  /** Splits the displayed event in the middle, or joins its two parts. */
  toggleSplit() {
    const event = this.editableEvent;
    if (!event || event.end - event.start < 2) return;
    event.cut = event.cut === undefined ? Math.floor((event.start + event.end) / 2) : undefined;
  }

  /**
   * @param {DecisionFields["verdict"]} verdict
   * @param {string | null} label
   */
  decideCurrentCard(verdict, label) {
    this.saveDraft();
    const card = this.history.currentCard;
    if (!card || !this.hasSelectedRows) return;
    const isGivenLabel = label !== null && label === card.given;
    const [selected, remainder] = splitCard(card);
    this.#addStep(selected, { verdict: isGivenLabel ? "reject" : verdict, label });
    if (remainder) this.history.insertCard(remainder);
  }

  undoStep() {
    const step = this.history.undoStack.at(-1);
    if (!step) return;
    const { row } = step.card;
    const undo = this.#addEntry({ verdict: "undo", row, undoes: step.decision.action });
    this.history.popStep(undo.action);
  }

  redoStep() {
    const step = this.history.redoStack.pop();
    if (!step) return;
    const { verdict, label, comment } = step.decision;
    const commentId = step.commentId ?? step.decision.action;
    this.#addStep(step.card, { verdict, label, comment, undoes: step.undoAction }, commentId, true);
  }

  /** Stores the draft on the row that it was typed on. A blank edit removes its comment. */
  saveDraft() {
    const { draft } = this;
    this.draft = null;
    if (!draft) return;
    const [[card], { commentId }] = [splitCard(draft.card), draft];
    const comment = draft.text.trim();
    if (comment || commentId) {
      this.#addStep(card, { verdict: "comment", comment, undoes: commentId }, commentId);
    }
  }

  /**
   * @param {Card} card
   * @param {DecisionFields} fields
   * @param {string} [commentId] The comment that `fields` revises.
   */
  #addStep(card, fields, commentId, isRedo = false) {
    const confidence = fields.verdict === "comment" ? null : card.confidence;
    const ranges = listSelectedRanges(card);
    const rows = card.event && ranges.length ? ranges : undefined;
    const decision = this.#addEntry(
      { ...fields, row: card.row, rows, seen: card.seen, confidence },
      card.desk,
    );
    this.history.pushStep({ card, decision, commentId }, isRedo);
  }

  /**
   * @param {Omit<DecisionCommand, "reading" | "author" | "source" | "desk">} fields
   * @param {string} [sessionId] Defaults to this tab's.
   */
  #addEntry(fields, sessionId) {
    const { reading, author, pile: source, clientId } = this.response;
    this.rejectionMessage = "";
    return this.outbox.addEntry({
      ...fields,
      reading,
      author: this.typedAuthor || author,
      source,
      desk: sessionId || `${clientId}/${TAB_ID}`,
    });
  }
}

/**
 * @param {string} name `DATASET:ACCOUNT`
 * @returns {Outbox<DecisionCommand, "order">}
 */
function loadOutbox(name) {
  return new Outbox(`ldaad:${name}:`, "order");
}
