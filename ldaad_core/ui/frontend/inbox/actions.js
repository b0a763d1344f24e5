// This tab's commands: those that the server has not acknowledged, and those that can be undone.

/** @import { Command, Item } from "./protocol.js" */
/** @typedef {Command & { action: string }} Entry */
/** @typedef {{ entry: Entry, label: string, items: Item[] }} UndoStep */

import { Outbox } from "../shared/outbox.js";
import { accessStorage } from "../shared/storage.js";

const MAX_UNDO_STEPS = 50;

export class Actions {
  /** @type {UndoStep[]} Oldest first. */
  #undoSteps;
  #account;

  /** @param {string} account Another account's entries wait for its sign-in. */
  constructor(account) {
    this.#account = account;
    /** @type {Outbox<Command, "made">} */
    this.outbox = new Outbox("ldaad:inbox:", "made", (command) => command.account === account);
    const json = accessStorage("sessionStorage", (storage) => storage.getItem(this.#storageKey));
    this.#undoSteps = JSON.parse(json ?? "[]");
  }

  get lastStep() {
    return this.#undoSteps.at(-1);
  }

  get #storageKey() {
    return `ldaad:inbox-undo:${this.#account}`;
  }

  /**
   * @param {Command} command
   * @param {string} label Describes the command on the Undo button.
   * @param {Item[]} items What an undo selects again.
   */
  submitCommand(command, label, items = []) {
    const entry = this.outbox.addEntry({ ...command, account: this.#account });
    this.#setUndoSteps([...this.#undoSteps, { entry, label, items }].slice(-MAX_UNDO_STEPS));
  }

  /** Returns the step that it reverts, if there is one. */
  undoLastCommand() {
    const step = this.lastStep;
    if (!step) return undefined;
    this.outbox.addEntry({ type: "undo", original: step.entry, account: this.#account });
    this.#setUndoSteps(this.#undoSteps.slice(0, -1));
    return step;
  }

  /**
   * Returns a message for each refused command. It quotes the command's note.
   * @param {Record<string, string>} acknowledgements
   */
  acknowledgeEntries(acknowledgements) {
    const refusedEntries = this.outbox
      .removeEntries(Object.keys(acknowledgements))
      .filter(({ action }) => acknowledgements[action]);
    if (refusedEntries.length) {
      this.#setUndoSteps(this.#undoSteps.filter(({ entry }) => !acknowledgements[entry.action]));
    }
    return refusedEntries.map((entry) => {
      const note = entry.type === "mark" && entry.note ? ` Your note was: “${entry.note}”` : "";
      return acknowledgements[entry.action] + note;
    });
  }

  /** By event id, the verdict that is waiting in the outbox; null for an acknowledgement. */
  getPendingVerdicts() {
    const { entries } = this.outbox;
    const undoneIds = new Set(
      entries.map((entry) => entry.type === "undo" && entry.original.action),
    );
    return new Map(
      entries.flatMap((entry) =>
        entry.type === "judge" && !undoneIds.has(entry.action)
          ? entry.targets.map(({ id }) => /** @type {const} */ ([id, entry.verdict]))
          : [],
      ),
    );
  }

  /** @param {UndoStep[]} steps */
  #setUndoSteps(steps) {
    this.#undoSteps = steps;
    accessStorage("sessionStorage", (storage) => {
      storage.removeItem(this.#storageKey); // If the quota is exceeded, no older stack may remain.
      storage.setItem(this.#storageKey, JSON.stringify(steps));
    });
  }
}
