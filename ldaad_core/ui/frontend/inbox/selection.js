// The alarms that a key press applies to. They are held by id, so no change of the list moves them.

/** @import { Item, Section } from "./protocol.js" */

// An alarm that has been listed for less time than this is never selected automatically.
const MIN_DISPLAY_MS = 1000;

export class Selection {
  /** @type {Item[]} One alarm, or the members that a group had when it was selected. */
  items = [];
  /** @type {Map<string, number>} By event id, when it was first listed. */
  #listedAt = new Map();

  /** @param {Item[]} items */
  equalsItems(items) {
    return items.length === this.items.length && this.includesAll(items);
  }

  /** @param {Item[]} items */
  includesAll(items) {
    const ids = new Set(this.items.map(({ id }) => id));
    return items.every(({ id }) => ids.has(id));
  }

  /**
   * @param {Item[]} items All that are listed.
   * @param {boolean} isFirstListing Its items count as displayed at once.
   */
  recordListing(items, isFirstListing) {
    const now = isFirstListing ? -Infinity : performance.now();
    this.#listedAt = new Map(items.map(({ id }) => [id, this.#listedAt.get(id) ?? now]));
  }

  /** @param {Item[]} items Newer states of any alarms. */
  refreshItems(items) {
    const itemsById = new Map(items.map((item) => [item.id, item]));
    this.items = this.items.map((item) => itemsById.get(item.id) ?? item);
  }

  /**
   * What follows the selection in its section: the group's next member, or else the next group.
   * Returns null if the selection is not listed.
   * @param {Section[]} sections
   */
  findNextItems(sections) {
    const ids = new Set(this.items.map(({ id }) => id));
    const isSelected = (/** @type {Item} */ { id }) => ids.has(id);
    for (const { groups } of sections) {
      const index = groups.findIndex(({ items }) => items.some(isSelected));
      if (index < 0) continue;
      const { items } = groups[index];
      const laterMembers = ids.size > 1 ? [] : items.slice(items.findIndex(isSelected) + 1);
      const candidates = [
        ...laterMembers.map((item) => [item]),
        ...groups.slice(index + 1).map((group) => group.items.filter((item) => !isSelected(item))),
      ];
      return this.findDisplayedItems(candidates);
    }
    return null;
  }

  /**
   * The first of `candidates` that is not empty without the alarms that have only just arrived.
   * @param {Item[][]} candidates
   */
  findDisplayedItems(candidates) {
    const maxTime = performance.now() - MIN_DISPLAY_MS;
    const isDisplayed = (/** @type {Item} */ { id }) => (this.#listedAt.get(id) ?? 0) <= maxTime;
    return candidates.find((items) => items.some(isDisplayed))?.filter(isDisplayed) ?? [];
  }
}
