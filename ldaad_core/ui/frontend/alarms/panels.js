// @ts-nocheck
// The side panel's tabs and what stands below the chart. Each returns elements for the desk.

import { createElement as h, setChildren as fill } from "../shared/dom.js";
import { button, createActionButton, sketch } from "./dom.js";
import { createMeaningButtons } from "./meaning.js";

const TAB_TITLES = { alarms: "Alarms", families: "Look-alikes", marks: "Marks", threshold: "Threshold", versions: "Versions" };

const MARK_FIELDS = ["kind", "start", "end", "note"];

const faint = (text) => text && h(".faint", {}, text);
const empty = (text) => h(".empty", {}, text);
const joinTexts = (...texts) => texts.filter(Boolean).join(" · ");
const describeEvent = (event) => joinTexts(event.title, event.fault, event.state);
const row = (...children) => h(".row", {}, ...children);

function showMore(desk, count) {
  return count > 0 && button(`Show more (${count})`, () => desk.want({ limit: desk.wanted.limit + 100 }), { style: "more" });
}

function picture(desk, event) {
  return h("button.picture", { type: "button", title: describeEvent(event), onclick: () => desk.visit(event) }, sketch(event.path));
}

const PANELS = {
  alarms(desk, { items, more }) {
    const orders = { highest: "Highest first", newest: "Newest first" };
    const order = h(
      "select",
      { "aria-label": "Order", onchange: () => desk.want({ order: order.value }) },
      Object.entries(orders).map(([value, text]) => h("option", { value, selected: value === desk.wanted.order }, text)),
    );
    const item = (event) =>
      h(
        `.item.event.${event.status}`,
        { role: "option", "data-from": event.from, title: describeEvent(event), onclick: () => desk.visit(event) },
        row(h("span.dot"), h("b", {}, event.title), h("span.score", { title: "Score" }, event.score)),
        faint(joinTexts(event.fault, event.about, event.state)),
      );
    if (!items.length) return empty("Nothing alarms in this series.");
    return [
      h(".row.lead", {}, h(".faint", {}, h("kbd", {}, "↓"), h("kbd", {}, "↑"), " step through"), order),
      h("", { role: "listbox", "aria-label": "Alarms" }, items.map(item)),
      showMore(desk, more),
    ];
  },

  families(desk, { items, more }) {
    const item = (family) =>
      h(
        ".item.family",
        {},
        row(h("b", {}, family.title), faint(family.about)),
        h(".pictures", {}, family.examples.map((event) => picture(desk, event))),
        row(
          createActionButton("These are false alarms", () => desk.mark("false_alarm", family.examples), { style: "false_alarm" }),
          createActionButton("All real", () => desk.mark("incident", family.members)),
        ),
      );
    if (!items.length) return empty("No two open alarms look alike.");
    return [h(".faint.lead", {}, "Mark the examples shown, and their repeats go quiet."), ...items.map(item), showMore(desk, more)];
  },

  marks(desk, { items, more, notes }) {
    const { edits } = desk.drafts;
    const item = (mark) =>
      h(
        `.item.listed-mark.${mark.kind}`,
        { "data-id": mark.id },
        row(
          h("span.dot"),
          button(mark.title, () => desk.reveal(mark, true), { style: "link", title: "Show in the chart" }),
          createActionButton("Edit", () => desk.setMarkDraft(mark.id, { original: mark, changes: {} }), { style: "quiet" }),
          createActionButton("Remove", () => desk.act({ type: "remove", id: mark.id }), { style: "quiet" }),
        ),
        mark.note && h(".note", {}, mark.note),
        faint(`${mark.about} · ${mark.by}`),
        h(".meaning", {}, mark.meaning.text),
        createMeaningButtons(mark.meaning, desk),
        mark.warning && h(".warning", {}, mark.warning),
      );
    const getForm = (mark) => {
      if (!desk.markForms.has(mark.id)) desk.markForms.set(mark.id, markForm(desk, mark, edits[mark.id]));
      return desk.markForms.get(mark.id);
    };
    // A form stays open when a colleague removes its mark.
    const unlistedMarks = Object.values(edits).map(({ original }) => original).filter(({ id }) => !items.some((mark) => mark.id === id));
    const nodes = [...unlistedMarks, ...items].map((mark) => (edits[mark.id] ? getForm(mark) : item(mark)));
    if (!nodes.length) return empty("No marks yet. Drag across the chart to make one.");
    return [...notes.map((note) => h(".item.warning", {}, note)), ...nodes, showMore(desk, more)];
  },

  threshold(desk, { levels, current, own, origin }) {
    const [reading, most] = [h(".reading", { role: "status" }), Math.max(1, ...levels.map(({ alarms }) => alarms))];
    const bars = levels.map(({ alarms }) => h("", { style: { height: `${100 * Math.sqrt(alarms / most)}%` } }));
    const show = (place) => {
      fill(reading, h("b", {}, levels[place].text), faint(`at a threshold of ${levels[place].label}`));
      bars.forEach((bar, other) => bar.classList.toggle("chosen", other === place));
    };
    const set = (value) => desk.act({ type: "threshold", value, origin });
    const slider = h("input", { type: "range", "aria-label": "Threshold", min: 0, max: levels.length - 1, value: current });
    slider.oninput = () => {
      show(+slider.value);
      desk.previewThreshold(levels[slider.value].height);
    };
    slider.onchange = () => set(levels[slider.value].value);
    const exact = desk.exactThreshold;
    const onsubmit = (event) => {
      event.preventDefault();
      set(exact.valueAsNumber);
    };
    show(current);
    return h(
      ".padded",
      {},
      reading,
      h(".bars", {}, bars),
      slider,
      row(faint("More alarms"), faint("Fewer alarms")),
      h("form.row", { onsubmit }, exact, h("button", {}, "Set"), button(`Reset to ${own}`, () => set(null), { disabled: levels[current].value === null })),
      faint("A higher threshold hides small faults too. Marks silence only what looks like them."),
    );
  },

  versions(desk, { items, more }) {
    const restore = ({ run }) => createActionButton("Restore", () => desk.act({ type: "restore", run }), { style: "quiet" });
    const item = (version) =>
      h(".item.version", {}, row(h("b", {}, version.title), version.current ? faint("In use") : restore(version)), h("", {}, version.about), faint(version.by));
    return [...items.map(item), showMore(desk, more)];
  },
};

function markForm(desk, mark, draft) {
  // After a refusal, which names any conflicting note, the edit is based on the current mark.
  const original = draft.error ? mark : draft.original;
  const changes = { ...draft.changes };
  const values = { ...original, ...changes };
  const kinds = { false_alarm: "False alarm", incident: "Real incident", new_normal: "New normal" };
  const options = Object.entries(kinds).map(([value, text]) => h("option", { value, selected: value === values.kind }, text));
  const labelled = (name) => {
    const field = name === "kind" ? h("select", {}, options) : h("input", { value: values[name], maxLength: 2000 });
    field.oninput = () => {
      if (field.value === original[name]) delete changes[name];
      else changes[name] = field.value;
      desk.drafts.setEdit(mark.id, { original, changes });
    };
    return h("label.row", {}, name[0].toUpperCase() + name.slice(1), field);
  };
  const close = () => desk.setMarkDraft(mark.id, undefined);
  const onsubmit = (event) => {
    event.preventDefault();
    // The server ignores `original`; it reopens the form if the edit is refused.
    if (Object.keys(changes).length) desk.act({ type: "edit", id: mark.id, ...changes, previous_note: original.note, original });
    close();
  };
  const error = draft.error && h(".warning", { role: "alert" }, draft.error);
  return h("form.item.editing", { onsubmit }, MARK_FIELDS.map(labelled), error, row(createActionButton("Cancel", close), h("button.primary", {}, "Save")));
}

function silencedStrip(desk, { silenced, more }) {
  if (!silenced.length) return [h("h3", {}, "Silenced"), h(".empty", {}, "Whatever your marks silence appears here, so that you can check it.")];
  const card = (event) =>
    h(".thumbnail", {}, picture(desk, event), faint(event.title), createActionButton("No, that is real", () => desk.mark("incident", [event]), { style: "quiet" }));
  const rest = more > 0 && button(`${more} more`, () => desk.want({ thumbnails: desk.wanted.thumbnails + 48 }));
  return [h("h3", {}, "Silenced"), h(".strip", {}, silenced.map(card), rest)];
}

function comparisonTable(comparison) {
  if (!comparison) return [];
  const { columns, rows, verdict } = comparison;
  const heading = (text) => h("th", { colSpan: columns.length }, text);
  const line = ([name, ...cells]) => h("tr", {}, h("th", { scope: "row" }, name), cells.map((cell) => h("td", {}, cell)));
  const head = h(
    "thead",
    {},
    h("tr", {}, h("td"), heading("The whole series"), heading("Later than the last mark")),
    h("tr", {}, h("td"), [...columns, ...columns].map((name) => h("th.faint", {}, name))),
  );
  return [h("h3", {}, "Before and after"), h("table", {}, head, h("tbody", {}, rows.map(line))), faint(verdict)];
}

export { comparisonTable, describeEvent, faint, MARK_FIELDS, PANELS, silencedStrip, TAB_TITLES };
