// The card's texts for decisions and for the state of the outbox.

/** @import { Step } from "./history.js" */
/** @import { Card, Decision, Verdict } from "./protocol.js" */

import { countRows, getSelectionEnd, listSelectedRanges } from "./selection.js";

/**
 * Returns the caption of `card`: for an event its device, selected period and row count.
 * @param {Card} card
 */
export function describeSubject(card) {
  const { about, event } = card;
  if (!event) return about;
  const period = `${event.firstTimes[event.start]} to ${event.lastTimes[getSelectionEnd(event) - 1]}`;
  const part = event.cut === undefined ? "" : "first of two parts";
  return [about, period, formatRowCount(card), part].filter(Boolean).join(" · ");
}

/**
 * Returns the effect of `step`, for the Undo and Redo buttons.
 * @param {Step} step
 */
export function describeStep({ card, decision }) {
  const row = card.event ? `event of ${formatRowCount(card)}` : `row ${card.fileRow}`;
  /** @type {Partial<Record<Verdict, string>>} */
  const descriptions = {
    accept: `${row} set to ${decision.label}`,
    relabel: `${row} set to ${decision.label}`,
    reject: `${row} kept as ${card.given ?? "unlabelled"}`,
    exclude: `${row} excluded`,
    unsure: `${row} marked unsure`,
    comment: `comment on ${row}${decision.comment ? "" : " removed"}`,
  };
  return descriptions[decision.verdict];
}

/**
 * Returns the header text of a revisited card.
 * @param {Decision} decision
 */
export function describeDecision({ verdict, label }) {
  /** @type {Partial<Record<Verdict, string>>} */
  const descriptions = {
    accept: "You accepted it",
    reject: "You rejected it",
    relabel: `You relabelled it as ${label}`,
    exclude: "You excluded it",
    unsure: "You marked it unsure",
  };
  return descriptions[verdict] ?? "";
}

/** @param {Card} card */
function formatRowCount(card) {
  const rowCount = countRows(listSelectedRanges(card));
  return `${rowCount.toLocaleString("en")} ${rowCount === 1 ? "row" : "rows"}`;
}

/** @param {boolean} hasUnpersistedEntry */
export function describeRetention(hasUnpersistedEntry) {
  return hasUnpersistedEntry
    ? "This browser's storage is full or disabled, so keep this tab open until your decisions are saved."
    : "This browser keeps your decisions and sends them when the server is back.";
}
