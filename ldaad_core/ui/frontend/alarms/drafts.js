// @ts-nocheck
// Typed text that has not been saved. It is kept in sessionStorage, so it outlives a reload.

import { accessStorage as stored } from "../shared/storage.js";

class Drafts {
  constructor(storageKey) {
    this.storageKey = storageKey;
    const saved = stored("sessionStorage", (storage) => JSON.parse(storage[storageKey]));
    this.notes = saved?.notes ?? []; // { from, to, text }, in axis units
    this.edits = saved?.edits ?? {}; // by mark id: { original, changes, error }
  }

  // A note belongs to the spans that overlap the one it was typed for.
  findNote({ from, to }) {
    return this.notes.findLast((note) => note.from <= to && note.to >= from);
  }

  setNote({ from, to }, text) {
    const previous = this.findNote({ from, to });
    this.notes = this.notes.filter((note) => note !== previous);
    this.addNote({ from, to }, text);
  }

  addNote({ from, to }, text) {
    if (text) this.notes.push({ from, to, text });
    this.persist();
  }

  // An undefined `draft` deletes the entry.
  setEdit(markId, draft) {
    if (draft) this.edits[markId] = draft;
    else delete this.edits[markId];
    this.persist();
  }

  persist() {
    const { notes, edits } = this;
    stored("sessionStorage", (storage) => storage.setItem(this.storageKey, JSON.stringify({ notes, edits })));
  }
}

export { Drafts };
