// The selected alarms: their buttons, their series' chart, and what that series' marks do.

/** @import { LiveChart } from "./live_chart.js" */
/** @import { Command, Item, MarkMeaning, Verdict } from "./protocol.js" */

import { createMeaningButtons } from "../alarms/meaning.js";
import { createElement, updateText } from "../shared/dom.js";
import { createButton, reconcileChildren, renderIfChanged } from "./elements.js";

/**
 * @typedef {object} DetailHandlers
 * @property {(kind: Verdict | "new_normal" | null) => void} judgeSelection Null acknowledges.
 * @property {(command: Command, label: string) => void} submitCommand
 * @property {() => void} clearBrush
 * @property {() => void} showList
 */

/** @param {Item} item */
export function canAcknowledge({ state, target }) {
  return (state === "open" || state === "resolved") && !target.is_acknowledged;
}

export class Detail {
  note = /** @type {HTMLInputElement} */ (
    createElement("input", {
      placeholder: "Note (optional)",
      "aria-label": "Note",
      maxLength: 2000,
    })
  );
  #title = createElement("b.title");
  #subtitle = createElement(".faint.subtitle");
  #marks = createElement(".mark-list");
  #hint = createElement(".faint.mark-row", {}, "Drag across the chart to mark a stretch.");
  /** @type {Map<string, Element>} */
  #markRows = new Map();
  #buttons;
  #chart;
  #handlers;

  /**
   * @param {LiveChart} chart
   * @param {DetailHandlers} handlers
   */
  constructor(chart, handlers) {
    this.#chart = chart;
    this.#handlers = handlers;
    /** @type {(label: string, key: string, kind: Verdict | "new_normal" | null) => HTMLButtonElement} */
    const createJudgeButton = (label, key, kind) =>
      createButton(label, () => handlers.judgeSelection(kind), { key, style: kind ?? "primary" });
    this.#buttons = {
      acknowledge: createJudgeButton("Acknowledge", "A", null),
      falseAlarm: createJudgeButton("False alarm", "F", "false_alarm"),
      incident: createJudgeButton("Real incident", "I", "incident"),
      newNormal: createJudgeButton("New normal", "N", "new_normal"),
      clear: createButton("✕", handlers.clearBrush, { "aria-label": "Clear the selection" }),
    };
    const { clear, ...judgeButtons } = this.#buttons;
    this.node = createElement(
      ".card.detail",
      {},
      createElement(
        ".detail-head",
        {},
        createButton("← List", handlers.showList, { style: "quiet.back" }),
        this.#title,
        this.#subtitle,
        createElement(".verdicts", {}, Object.values(judgeButtons), this.note, clear),
      ),
      chart.node,
      this.#marks,
    );
  }

  /**
   * @param {Item[]} items
   * @param {MarkMeaning | null} latestMarks Those of this tab's last action, on any series.
   */
  render(items, latestMarks) {
    const [title, subtitle] = this.#describeSelection(items);
    updateText(this.#title, title);
    updateText(this.#subtitle, subtitle);
    const { acknowledge, falseAlarm, incident, newNormal, clear } = this.#buttons;
    const hasBrush = Boolean(this.#chart.brush);
    acknowledge.hidden = hasBrush;
    acknowledge.disabled = !items.some(canAcknowledge);
    falseAlarm.disabled = incident.disabled = !(hasBrush || items.some((item) => item.is_alarm));
    newNormal.hidden = clear.hidden = this.note.hidden = !hasBrush;
    this.#chart.render(items[0] ?? null);
    const otherMarks = (this.#chart.content?.marks ?? []).filter(
      ({ ids }) => !latestMarks?.ids.includes(ids[0]),
    );
    const meanings = latestMarks ? [latestMarks, ...otherMarks] : otherMarks;
    this.#markRows = new Map(meanings.map((it) => [it.ids.join(), this.#renderMarkRow(it)]));
    const hints = this.#chart.content?.plot && !meanings.length ? [this.#hint] : [];
    reconcileChildren(this.#marks, [...this.#markRows.values(), ...hints]);
  }

  /**
   * @param {Item[]} items
   * @returns {[title: string, subtitle: string]}
   */
  #describeSelection(items) {
    const { brush, content, seriesId } = this.#chart;
    if (brush) return [content?.name ?? "", "What is this stretch?"];
    if (!items.length && seriesId) return [content?.name ?? "Loading…", content?.caption ?? ""];
    if (!items.length) return ["No alarm is selected", "Choose one in the list, or press J and K."];
    const [{ name, description, time_text: timeText, status }] = items;
    if (items.length === 1) return [name, `${description} · ${timeText} · ${status}`];
    return [`${items.length} alarms, decided together`, `The chart shows the first: ${name}`];
  }

  /** @param {MarkMeaning} meaning */
  #renderMarkRow(meaning) {
    const { ids, series_id: seriesId, series_name: seriesName, title, text, byline } = meaning;
    const { submitCommand } = this.#handlers;
    const row = this.#markRows.get(ids.join()) ?? createElement(".mark-row");
    const source = seriesId === this.#chart.seriesId ? byline : seriesName;
    renderIfChanged(row, [meaning, source], () => [
      createElement(
        ".words",
        {},
        createElement("b.meaning", { title: text }, text),
        createElement(".faint", { title: `${title} · ${source}` }, `${title} · ${source}`),
      ),
      createMeaningButtons(meaning, {
        act: ({ scope }) =>
          submitCommand({ type: "scope", series_id: seriesId, ids, scope }, "change of scope"),
        copyMarks: () => {},
      }),
      createButton(
        "Remove",
        () => submitCommand({ type: "remove", series_id: seriesId, ids }, "removal of a mark"),
        { style: "quiet" },
      ),
    ]);
    return row;
  }
}
