/** @import { Card, Decision, RowComment, SerializedHistory, SerializedStep } from "./protocol.js" */

import { containsRow, createOverlapTest } from "./selection.js";

/** @typedef {{ card: Card, decision: Decision, undoAction?: string, commentId?: string }} Step */

/** One reviewer's undo and redo stacks in one queue, and the card that is displayed. */
export class ReviewHistory {
  /** @type {Step[]} */
  undoStack = [];
  /** @type {Step[]} */
  redoStack = [];
  /** Whether the stacks have been restored from the server's log. */
  isRestored = false;
  /** @type {Set<string>} */
  #undoneActionIds = new Set();
  /** @type {Card[]} Cards that an undo or a split displaced; they precede the server's cards. */
  #displacedCards = [];
  /** @type {Card | null} */
  #undecidedCard = null;
  /** @type {number | null} */
  #revisitedRow = null;

  /** The latest decision on each row, in the order in which the rows were first decided. */
  get decisionSteps() {
    const steps = this.undoStack.filter(({ decision }) => decision.verdict !== "comment");
    return [...new Map(steps.map((step) => [step.card.row, step])).values()];
  }

  get revisitedStep() {
    return this.#findStep(this.#revisitedRow);
  }

  get currentCard() {
    return this.revisitedStep?.card ?? this.#undecidedCard;
  }

  /** The index of `currentCard` in `decisionSteps`, or its length for an undecided card. */
  get cursor() {
    const step = this.revisitedStep;
    return step ? this.decisionSteps.indexOf(step) : this.decisionSteps.length;
  }

  /** @param {SerializedHistory} history */
  restoreStacks({ undoable, redoable }) {
    this.undoStack = undoable.map(deserializeStep);
    this.redoStack = redoable.map(deserializeStep);
    this.isRestored = true;
  }

  /**
   * Keeps the undecided card if there is one, so that a response never replaces it.
   * @param {() => Card | undefined} findCandidate
   */
  ensureUndecidedCard(findCandidate) {
    this.#undecidedCard ??= this.#displacedCards.shift() ?? findCandidate() ?? null;
  }

  /**
   * Makes `card` the next undecided card.
   * @param {Card} card
   */
  insertCard(card) {
    if (this.#undecidedCard) this.#displacedCards.unshift(this.#undecidedCard);
    this.#undecidedCard = card;
  }

  /** @param {number} offset */
  moveCursor(offset) {
    this.#revisitedRow = this.decisionSteps[this.cursor + offset]?.card.row ?? null;
  }

  /**
   * A step that is not a redo clears the redo stack.
   * @param {Step} step
   * @param {boolean} isRedo
   */
  pushStep(step, isRedo) {
    const { row } = step.card;
    if (!isRedo) this.redoStack = [];
    this.undoStack.push(step);
    if (step.decision.verdict === "comment") return;
    const isOutdated = createOverlapTest([step.decision]);
    this.#displacedCards = this.#displacedCards.filter((card) => !isOutdated(card));
    if (this.#undecidedCard && isOutdated(this.#undecidedCard)) this.#undecidedCard = null;
    if (this.#revisitedRow === row) this.moveCursor(1);
  }

  /**
   * Moves the last step to the redo stack, and displays its card.
   * @param {string} undoAction The action id of the undo.
   */
  popStep(undoAction) {
    const step = this.undoStack.pop();
    if (!step) return;
    const { card, decision } = step;
    this.redoStack.push({ ...step, undoAction });
    this.#undoneActionIds.add(decision.action);
    this.#revisitedRow = this.#findStep(card.row) ? card.row : null;
    if (this.revisitedStep || decision.verdict === "comment") return;
    // A copy, so that a redo keeps its rows if the displayed bounds are dragged.
    this.insertCard({ ...card, event: card.event && { ...card.event } });
  }

  /**
   * Returns the latest revision of each stored and local comment on `card`, except undone ones.
   * @param {Card} card
   * @returns {RowComment[]}
   */
  listComments(card) {
    const storedActionIds = new Set(card.comments.map(({ action }) => action));
    const localRevisions = this.undoStack
      .filter(({ decision }) => decision.verdict === "comment" && containsRow(card, decision.row))
      .filter(({ decision }) => !storedActionIds.has(decision.action))
      .map(({ decision, commentId }) => ({ ...decision, commentId: commentId ?? decision.action }));
    const revisions = [...card.comments, ...localRevisions].filter(
      ({ action }) => !this.#undoneActionIds.has(action),
    );
    const latestRevisions = new Map(revisions.map((revision) => [revision.commentId, revision]));
    return [...latestRevisions.values()].filter(({ comment }) => comment);
  }

  /** @param {number | null} row */
  #findStep(row) {
    return this.decisionSteps.find((step) => step.card.row === row);
  }
}

/** @param {SerializedStep} step */
function deserializeStep({ card, press: decision, undoAction, commentId }) {
  return { card, decision, undoAction, commentId };
}
