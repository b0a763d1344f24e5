// Commands that the server has not acknowledged. Each entry has its own localStorage key, so it
// survives a reload and two tabs never overwrite each other's entries. The keys and the entries'
// fields are a stored format: a later release must read them.

import { generateId } from "./ids.js";
import { accessStorage } from "./storage.js";

// The JSON of entries that localStorage rejected, by key. It is kept on `window` because an upgrade
// of the server loads a second instance of this module into an open tab.
window.ldaadUnpersistedEntries ??= new Map();
const unpersistedEntries = window.ldaadUnpersistedEntries;
window.addEventListener("beforeunload", (event) => {
  if (unpersistedEntries.size) event.preventDefault();
});

/**
 * @template Command
 * @template {string} TimeField
 * @typedef {Command & { action: string } & Record<TimeField, number>} OutboxEntry
 */

/**
 * @template {object} Command
 * @template {string} TimeField
 */
export class Outbox {
  /**
   * @param {string} keyPrefix An entry's key is this prefix followed by its `action` id.
   * @param {TimeField} timeField The field that holds an entry's creation time, in epoch ms.
   * @param {(command: Command) => boolean} isIncluded Other entries stay in storage, unsent.
   */
  constructor(keyPrefix, timeField, isIncluded = () => true) {
    this.keyPrefix = keyPrefix;
    this.timeField = timeField;
    /** @type {OutboxEntry<Command, TimeField>[]} Oldest first. */
    this.entries = this.#loadEntries()
      .filter(isIncluded)
      .sort((first, second) => first[timeField] - second[timeField]);
  }

  /** @param {Command} command */
  addEntry(command) {
    const time = Math.max(Date.now(), (this.entries.at(-1)?.[this.timeField] ?? 0) + 1);
    const entry = /** @type {OutboxEntry<Command, TimeField>} */ ({
      ...command,
      action: generateId(),
      [this.timeField]: time,
    });
    this.entries = [...this.entries, entry];
    const [key, json] = [this.keyPrefix + entry.action, JSON.stringify(entry)];
    unpersistedEntries.set(key, json);
    accessStorage("localStorage", (storage) => {
      storage.setItem(key, json);
      unpersistedEntries.delete(key);
    });
    return entry;
  }

  /**
   * Returns the entries that it removed.
   * @param {string[]} actionIds
   */
  removeEntries(actionIds) {
    const removedEntries = this.entries.filter(({ action }) => actionIds.includes(action));
    this.entries = this.entries.filter(({ action }) => !actionIds.includes(action));
    for (const { action } of removedEntries) {
      unpersistedEntries.delete(this.keyPrefix + action);
      accessStorage("localStorage", (storage) => storage.removeItem(this.keyPrefix + action));
    }
    return removedEntries;
  }

  hasUnpersistedEntry() {
    return this.entries.some(({ action }) => unpersistedEntries.has(this.keyPrefix + action));
  }

  /** Returns the age of the oldest entry in ms, or 0 if there is none. */
  getMaxAgeMs() {
    return this.entries.length ? Date.now() - this.entries[0][this.timeField] : 0;
  }

  /** @returns {OutboxEntry<Command, TimeField>[]} */
  #loadEntries() {
    const storedItems = accessStorage("localStorage", Object.entries) ?? [];
    return [...storedItems, ...unpersistedEntries]
      .filter(([key]) => key.startsWith(this.keyPrefix))
      .map(([, json]) => parseEntry(json))
      .filter(Boolean);
  }
}

/**
 * Returns null for invalid `json`, so that one corrupt entry does not block the others.
 * @param {string} json
 */
function parseEntry(json) {
  try {
    return JSON.parse(json);
  } catch {
    return null;
  }
}
