// @ts-nocheck
// The fleet view: a row a series. It answers to the link as a desk does.

import { createElement as h, setChildren as fill } from "../shared/dom.js";
import { isShortcut, sketch } from "./dom.js";
import { faint } from "./panels.js";
import { UndoButtons } from "./undo.js";

class Fleet {
  wanted = {};

  constructor(link) {
    this.link = link;
    this.undoButtons = new UndoButtons(link.act);
    this.headline = h(".headline", { role: "status" });
    this.table = h("table.fleet");
    this.filter = h("input", { type: "search", placeholder: "Find a series", "aria-label": "Find a series", oninput: () => this.draw() });
    const words = h(".words", {}, this.headline, faint("Worst first. An open alarm is one that nobody has settled."));
    this.node = h("", {}, h(".status", {}, words, link.badge, this.undoButtons.node, this.filter), h(".card", {}, this.table));
  }

  receive({ undo, fleet }) {
    if (undo) this.undoButtons.serverStates = undo;
    if (!fleet) return;
    this.fleet = fleet;
    fill(this.headline, fleet.headline);
    this.draw();
  }

  draw() {
    if (!this.fleet) return;
    const { rows, untrained, period } = this.fleet;
    const matches = (name) => name.toLowerCase().includes(this.filter.value.toLowerCase());
    const dot = (left) => h(".flag.open", { style: { left: `${left}%` } });
    const line = ({ name, path, dots, open, cells, warning, is_final }) =>
      h(
        is_final ? "tr.series" : "tr.series.stale",
        { onclick: () => this.link.open(name) },
        h("th", { scope: "row" }, h("button.link", { type: "button" }, name), warning && h(".warning", {}, warning)),
        h("td", {}, h(".sparkline", {}, sketch(path), dots.map(dot))),
        h(open ? "td.alarming" : "td", {}, open.toLocaleString("en")),
        cells.map((cell) => h("td", {}, cell)),
      );
    const failed = ([name, why]) => h("tr", {}, h("th", { scope: "row" }, name), h("td.warning", { colSpan: 7 }, `Not watched. ${why}`));
    const titles = ["Series", "", "Open alarms", period, "Highest", "Silenced", "Incidents caught", "Marks"];
    fill(
      this.table,
      h("thead", {}, h("tr", {}, titles.map((title) => h("th.faint", {}, title)))),
      h("tbody", {}, untrained.filter(([name]) => matches(name)).map(failed), rows.filter(({ name }) => matches(name)).map(line)),
    );
  }

  showPending(actions) {
    this.undoButtons.render(actions);
  }

  key(event) {
    const direction = { u: "undo", y: "redo" }[event.key.toLowerCase()];
    if (direction && !event.repeat && isShortcut(event)) this.undoButtons.send(direction);
  }

  close() {}
}

export { Fleet as FleetView };
