// The rows of a card. An event card selects the buckets from `start` to its `cut` or `end`.

/** @import { Card, DecisionCommand, EventView, RowRange } from "./protocol.js" */

/** @param {EventView} event */
export function getSelectionEnd({ cut, end }) {
  return cut ?? end;
}

/**
 * Returns the rows that a decision on `card` applies to.
 * @param {Card} card
 * @returns {RowRange[]}
 */
export function listSelectedRanges({ row, event }) {
  if (!event) return [createRange(row)];
  return mergeRanges(event.rowRanges.slice(event.start, getSelectionEnd(event)).flat());
}

/** @param {RowRange[]} ranges */
export function countRows(ranges) {
  return ranges.reduce((total, [, count]) => total + count, 0);
}

/**
 * Whether `row` is selected on `card`, or can be.
 * @param {Card} card
 * @param {number} row
 */
export function containsRow(card, row) {
  return includesRow(listSelectableRanges(card), row);
}

/**
 * Returns a predicate for the cards that can select a row which one of `commands` decides.
 * @param {DecisionCommand[]} commands
 * @returns {(card: Card) => boolean}
 */
export function createOverlapTest(commands) {
  const ranges = commands.flatMap(({ row, rows }) => rows ?? [createRange(row)]);
  const decidedRows = new Set(iterateRows(ranges));
  return (card) =>
    decidedRows.size > 0 &&
    iterateRows(listSelectableRanges(card)).some((row) => decidedRows.has(row));
}

/**
 * Returns copies of `card` for its selection and, if it is split, for the part after the cut.
 * Neither part can be extended into the other.
 * @param {Card} card
 * @returns {[selected: Card, remainder?: Card]}
 */
export function splitCard(card) {
  const { event } = card;
  if (!event) return [card];
  const { start, end, cut, rowRanges } = event;
  if (cut === undefined) return [copyCard(card, event)];
  const [before, after] = [true, false].map((isBefore) =>
    rowRanges.map((ranges, index) => (index < cut === isBefore ? ranges : [])),
  );
  const remainder = copyCard(card, { ...event, start: cut, end, cut: undefined, rowRanges: after });
  return [
    copyCard(card, { ...event, start, end: cut, cut: undefined, rowRanges: before }),
    countRows(listSelectedRanges(remainder)) ? remainder : undefined,
  ];
}

/**
 * The copy's `row`, which identifies it, is one of its selected rows.
 * @param {Card} card
 * @param {EventView} event
 * @returns {Card}
 */
function copyCard(card, event) {
  const copy = { ...card, event: { ...event } };
  const ranges = listSelectedRanges(copy);
  if (!ranges.length || includesRow(ranges, card.row)) return copy;
  const [first, count, step] = ranges[Math.floor(ranges.length / 2)];
  return { ...copy, row: first + step * Math.floor(count / 2) };
}

/** @param {Card} card */
function listSelectableRanges({ row, event }) {
  return event ? event.rowRanges.flat() : [createRange(row)];
}

/**
 * @param {number} row
 * @returns {RowRange}
 */
function createRange(row) {
  return [row, 1, 1];
}

/**
 * @param {RowRange[]} ranges
 * @param {number} row
 */
function includesRow(ranges, row) {
  return ranges.some(
    ([first, count, step]) =>
      row >= first && row < first + count * step && (row - first) % step === 0,
  );
}

/** @param {RowRange[]} ranges */
function* iterateRows(ranges) {
  for (const [first, count, step] of ranges) {
    for (let index = 0; index < count; index++) yield first + index * step;
  }
}

/**
 * Joins each range to the previous one if it continues it.
 * @param {RowRange[]} ranges
 */
function mergeRanges(ranges) {
  /** @type {RowRange[]} */
  const merged = [];
  for (const [first, count, step] of ranges) {
    const last = merged.at(-1);
    const isContinued = last && last[2] === step && last[0] + last[1] * step === first;
    if (isContinued) last[1] += count;
    else merged.push([first, count, step]);
  }
  return merged;
}
