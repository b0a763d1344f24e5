// @ts-nocheck
// One series' desk: joins the chart, the panels and the keyboard to the link with the server.

import { createElement as h, setChildren as fill } from "../shared/dom.js";
import { accessStorage as stored } from "../shared/storage.js";
import { Chart } from "./chart.js";
import { button, clamp, createActionButton, isShortcut } from "./dom.js";
import { Drafts } from "./drafts.js";
import { createMeaningButtons } from "./meaning.js";
import { comparisonTable, describeEvent, faint, MARK_FIELDS, PANELS, silencedStrip, TAB_TITLES } from "./panels.js";
import { UndoButtons } from "./undo.js";

const LEGEND = { value: "Value", band: "Expected", score: "Before marks", suppressed: "After marks", threshold: "Threshold" };

class Desk {
  constructor(link) {
    this.link = link;
    this.memoryKey = `ldaad:desk:${link.dataset}:${link.series}`;
    const memory = stored("sessionStorage", (storage) => JSON.parse(storage[this.memoryKey]));
    this.wanted = { view: null, channel: null, tab: "alarms", order: "highest", ...memory?.wanted, focus: null, limit: 40, thumbnails: 12 };
    this.drafts = new Drafts(`ldaad:drafts:${link.dataset}:${link.series}`);
    this.markForms = new Map();
    this.undoButtons = new UndoButtons((details) => this.act(details));
    this.judged = new Set();
    this.cursor = -1;
    this.chart = new Chart({ view: (range) => this.look(range), select: (span) => this.select(span) });
    this.chart.view = this.wanted.view;
    this.node = this.build();
    this.drawChoice();
  }

  build() {
    const { chart } = this;
    const parts = [".headline", ".faint.hint", ".offer", ".tabs", ".panel", ".silenced", ".comparison", ".choice"];
    [this.headline, this.hint, this.offer, this.tabs, this.panel, this.silenced, this.comparison, this.choice] = parts.map((spec) => h(spec));
    this.headline.role = "status";
    this.tabs.role = "tablist";
    this.warnings = button("", () => this.want({ tab: "marks" }), { style: "warning", hidden: true });
    this.note = h("input", { placeholder: "Note (optional)", "aria-label": "Note", maxLength: 2000 });
    this.note.oninput = () => this.drafts.setNote(this.selection, this.note.value);
    this.exactThreshold = h("input", { type: "number", step: "any", required: true, "aria-label": "Exact threshold", placeholder: "Exact value" });
    this.channel = h("select", { "aria-label": "Channels", hidden: true });
    this.channel.onchange = () => this.want({ channel: this.channel.value ? +this.channel.value : null });
    const showP = ({ target }) => {
      chart.showP = target.checked;
      chart.draw();
    };
    const tool = (sign, title, onclick) => button(sign, onclick, { title, "aria-label": title, style: "quiet" });
    const legend = h(
      ".legend",
      {},
      Object.entries(LEGEND).map(([name, text]) => h(`span.key.key-${name}`, {}, text)),
      h("label", { title: "How sure the model is that a row is a false alarm" }, h("input", { type: "checkbox", onchange: showP }), "Show p"),
      h("span.spring"),
      this.channel,
      tool("+", "Zoom in", () => chart.zoom(0.5)),
      tool("−", "Zoom out", () => chart.zoom(2)),
      tool("All", "Show all rows", () => this.look(null)),
    );
    return h(
      "",
      {},
      h(".status", {}, h(".words", {}, this.headline, this.hint), this.link.badge, this.warnings, this.undoButtons.node),
      h(".columns", {}, h(".card.main", {}, legend, chart.node, this.choice), h(".card.side", {}, this.tabs, this.offer, this.panel)),
      this.silenced,
      this.comparison,
    );
  }

  receive({ undo, outline, plot, summary, panel }) {
    if (undo) this.undoButtons.serverStates = undo;
    if (outline) this.setOutline(outline);
    if (plot) {
      if (plot.threshold !== this.chart.plot?.threshold) this.chart.preview = null;
      this.chart.setPlot(plot);
      const fresh = plot.events.find(({ from }) => from === this.selection?.from);
      if (fresh && this.selection.status) this.selection = fresh;
    }
    if (summary) this.setSummary(summary);
    if (panel) this.listed = panel;
    if (summary || panel) this.drawPanel();
    if (plot || summary) this.drawChoice();
  }

  setOutline(outline) {
    this.chart.setOutline(outline);
    const [view, [first, last]] = [this.chart.view, outline.extent];
    if (view && (view[0] >= last || view[1] <= first)) this.look(null); // The rows in view were removed.
    const option = (name, value) => h("option", { value, selected: value === (this.wanted.channel ?? "") }, name);
    fill(this.channel, option("Channels behind the score", ""), outline.channels.map(option));
    this.channel.hidden = outline.channels.length < 2;
  }

  setSummary(summary) {
    this.summary = summary;
    this.node.classList.toggle("stale", !summary.is_final);
    fill(this.headline, summary.headline);
    fill(this.hint, summary.hint).classList.toggle("warning", summary.alert);
    fill(this.warnings, summary.warnings).hidden = !summary.warnings;
    const scrolled = this.silenced.lastChild?.scrollLeft;
    fill(this.silenced, silencedStrip(this, summary)).lastChild?.scrollTo(scrolled ?? 0, 0);
    fill(this.comparison, comparisonTable(summary.comparison));
    this.drawOffer();
  }

  // Ignoring needs a confirmation, which lapses when the number of incidents changes.
  drawOffer() {
    const { offer } = this.summary;
    if (this.confirmingCount !== offer?.incident_count) this.confirmingCount = null;
    if (!offer) return fill(this.offer);
    const setConfirming = (incidentCount) => {
      this.confirmingCount = incidentCount;
      this.drawOffer();
      this.offer.lastChild.focus();
    };
    const ignore = () => {
      this.act({ type: "decline_known", incident_count: offer.incident_count });
      setConfirming(null);
    };
    const confirmation = [
      h("span", { role: "alert" }, offer.question),
      createActionButton("Yes, ignore", ignore),
      createActionButton("Cancel", () => setConfirming(null), { style: "quiet" }),
    ];
    const choices = [
      h("span", {}, offer.text),
      createActionButton("Mark as real", () => this.act({ type: "accept_known" }), { title: "They are then never silenced" }),
      createActionButton("Ignore", () => setConfirming(offer.incident_count), { style: "quiet" }),
    ];
    fill(this.offer, this.confirmingCount ? confirmation : choices);
  }

  drawPanel() {
    const tab = ([name, title]) => {
      const count = this.summary?.counts[name];
      const chosen = { role: "tab", "aria-selected": name === this.wanted.tab, onclick: () => this.want({ tab: name, limit: 40 }) };
      return h("button", chosen, title, count > 0 && h("span.count", {}, count.toLocaleString("en")));
    };
    const { activeElement } = document;
    const focused = [this.tabs, this.panel].find((part) => part.contains(activeElement));
    fill(this.tabs, Object.entries(TAB_TITLES).map(tab));
    if (focused === this.tabs) this.tabs.querySelector("[aria-selected=true]").focus();
    if (this.listed?.tab !== this.wanted.tab) return fill(this.panel);
    if (this.panel.querySelector("[type=range]:active")) return; // A redraw would end the drag.
    const onSlider = activeElement?.type === "range" && focused;
    fill(this.panel, PANELS[this.listed.tab](this, this.listed));
    if (onSlider) this.panel.querySelector("[type=range]")?.focus();
    // Text fields are reused between redraws: they keep their value and caret, but lose focus.
    else if (this.panel.contains(activeElement)) activeElement.focus({ preventScroll: true });
    this.highlight();
  }

  // The bar under the chart: the choice for what is selected, the meaning of the last mark, or how to mark.
  drawChoice() {
    const { selection } = this;
    this.chart.selection = selection;
    this.chart.drawBrush(selection);
    this.choice.classList.toggle("active", Boolean(selection));
    if (!selection) return this.drawMeaning();
    this.meaningKey = null;
    const title = selection.title ? describeEvent(selection) : "What is this stretch?";
    if (this.choice.contains(this.note)) return fill(this.choice.querySelector(".chosen"), title);
    fill(
      this.choice,
      h(
        ".row",
        {},
        h("span.chosen", {}, title),
        button("Zoom", () => this.zoomToSelection(), { key: "Z", style: "quiet" }),
        button("✕", () => this.discardSelection(), { style: "quiet", "aria-label": "Clear the selection" }),
      ),
      h(
        ".row.kinds",
        {},
        button("False alarm", () => this.markSelection("false_alarm"), { key: "F", style: "false_alarm" }),
        button("Real incident", () => this.markSelection("incident"), { key: "I", style: "incident" }),
        button("This is the new normal", () => this.markSelection("new_normal"), { key: "N", title: "A lasting shift. Select the step and some of the new level." }),
        this.note,
      ),
    );
  }

  // While a new mark is unsaved, `latest_marks` is an older one, whose buttons must not be offered.
  drawMeaning() {
    const meaning = this.hasUnsavedMark ? null : this.summary?.latest_marks;
    const meaningKey = JSON.stringify([meaning, this.hasUnsavedMark]);
    if (meaningKey === this.meaningKey) return; // A redraw would swallow a click in progress.
    this.meaningKey = meaningKey;
    if (this.hasUnsavedMark) return fill(this.choice, faint("Saving the mark…"));
    if (!meaning) return fill(this.choice, h("b", {}, "Drag across the chart to mark a stretch."), faint("Zoom with Ctrl + wheel, or drag on the strip above."));
    const hadFocus = this.choice.contains(document.activeElement);
    const text = h("span.chosen.meaning", { role: "status", title: meaning.text }, meaning.text);
    fill(this.choice, h(".row", {}, text, faint(meaning.title)), createMeaningButtons(meaning, this));
    if (hadFocus) this.choice.querySelector("[aria-pressed=true]")?.focus();
  }

  copyMarks(ids) {
    this.link.copyMarks(ids);
  }

  highlight() {
    for (const item of this.panel.querySelectorAll(".event")) {
      item.ariaSelected = +item.dataset.from === this.selection?.from;
    }
  }

  want(changes) {
    Object.assign(this.wanted, changes);
    this.remember();
    if ("tab" in changes) this.drawPanel();
    this.link.send();
  }

  remember() {
    const memory = JSON.stringify({ wanted: this.wanted });
    stored("sessionStorage", (storage) => storage.setItem(this.memoryKey, memory));
  }

  look(range) {
    if (!this.chart.outline) return;
    this.chart.show(range);
    this.want({ view: this.chart.view });
  }

  // Brings a span into view, with enough around it to judge it by.
  reveal({ from, to }, zoomIn) {
    const [start, end] = this.chart.range;
    const margin = Math.max(this.chart.outline.margin, to - from);
    if (zoomIn || from < start || to > end) this.look([from - margin, to + margin]);
  }

  visit(event) {
    this.select(event);
    this.reveal(event, true);
  }

  select(span) {
    // A note that was typed for one stretch must not land on another.
    this.note.value = (span && this.drafts.findNote(span)?.text) ?? "";
    this.selection = span;
    this.drawChoice();
    this.highlight();
    const focus = span?.row ?? this.wanted.focus;
    if (focus !== this.wanted.focus && !this.channel.hidden) this.want({ focus });
  }

  discardSelection() {
    if (this.selection) this.drafts.setNote(this.selection, "");
    this.select(null);
  }

  zoomToSelection() {
    const { selection } = this;
    if (!selection) return;
    if (selection.status) return this.reveal(selection, true);
    this.select(null);
    this.look([selection.from, selection.to]);
  }

  step(by) {
    if (this.listed?.tab !== "alarms") return this.want({ tab: "alarms" });
    // Just-judged alarms are about to move down the list, so the keys pass over them.
    const items = this.listed.items.filter((item) => !(item.status === "open" && this.judged.has(item.from)));
    const at = items.findIndex(({ from }) => from === this.selection?.from);
    this.cursor = clamp(at < 0 ? this.cursor + Math.max(by, 0) : at + by, 0, items.length - 1);
    if (!items.length) return;
    this.visit(items[this.cursor]);
    this.panel.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
    if (this.listed.more && this.cursor > items.length - 5) this.want({ limit: this.listed.items.length + 100 });
  }

  markSelection(kind) {
    if (!this.selection) return;
    this.mark(kind, [this.selection], this.note.value);
    if (this.selection.status) {
      this.judged.add(this.selection.from);
      this.cursor = Math.max(-1, this.cursor - 1);
    }
    this.discardSelection();
  }

  mark(kind, spans, note = "") {
    this.act({ type: "mark", kind, note, spans: spans.map(({ exact }) => exact) });
  }

  act(details) {
    this.link.act(details);
    if (details.type !== "mark") this.judged.clear();
  }

  // Opens the mark's form with `draft`, or closes it if `draft` is undefined.
  setMarkDraft(markId, draft) {
    this.drafts.setEdit(markId, draft);
    this.markForms.delete(markId);
    this.drawPanel();
  }

  // Restores the typed text of a refused action. Returns true if a form shows the refusal.
  refused({ type, id, original, refusal, ...fields }) {
    this.previewThreshold(null);
    if (type === "mark" && fields.note && !this.selection && this.chart.outline) {
      const [from, to] = this.chart.outline.extent; // The next selection gets the note.
      this.drafts.addNote({ from, to }, fields.note);
    }
    if (type !== "edit" || !original || this.drafts.edits[id]) return false;
    const changes = Object.fromEntries(MARK_FIELDS.filter((name) => name in fields).map((name) => [name, fields[name]]));
    this.setMarkDraft(id, { original, changes, error: refusal });
    this.want({ tab: "marks" });
    return true;
  }

  showPending(actions) {
    const pendingActions = actions.filter(({ series }) => series === this.link.series);
    this.undoButtons.render(pendingActions);
    const undoneIds = new Set(pendingActions.filter(({ type }) => type === "undo").map(({ target }) => target));
    const marks = pendingActions.filter(({ type, action }) => type === "mark" && !undoneIds.has(action));
    this.hasUnsavedMark = marks.length > 0;
    if (!this.selection) this.drawMeaning();
    if (!this.chart.outline || !(marks.length || this.chart.pending.length)) return;
    const onAxis = (exact) => Number(exact) / this.chart.outline.scale;
    this.chart.pending = marks.flatMap(({ kind, spans }) => spans.map(([from, to]) => ({ kind, from: onAxis(from), to: onAxis(to) })));
    this.chart.drawLayers();
  }

  previewThreshold(height) {
    this.chart.preview = height;
    this.chart.draw();
  }

  key(event) {
    if (event.key === "Escape" && event.target === this.note) return this.discardSelection();
    if (!isShortcut(event) || !this.chart.plot) return;
    const once = { f: () => this.markSelection("false_alarm"), i: () => this.markSelection("incident"), n: () => this.markSelection("new_normal"), u: () => this.undoButtons.send("undo"), y: () => this.undoButtons.send("redo"), z: () => this.zoomToSelection(), escape: () => this.discardSelection(), 0: () => this.look(null) };
    const [next, previous] = [() => this.step(1), () => this.step(-1)];
    const held = { arrowdown: next, j: next, arrowup: previous, k: previous, arrowleft: () => this.chart.pan(-0.25), arrowright: () => this.chart.pan(0.25), "+": () => this.chart.zoom(0.5), "-": () => this.chart.zoom(2) };
    const name = event.key.toLowerCase();
    const action = held[name] ?? (!event.repeat && once[name]);
    if (!action) return;
    event.preventDefault();
    action();
  }

  close() {
    this.chart.close();
  }
}

export { Desk as SeriesView };
