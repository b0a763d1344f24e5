// The tabs, and the rows of the current one. A row only selects; the buttons are in the detail.

/** @import { Children } from "../shared/dom.js" */
/** @import { Group, Item, Listing, Section, Summary, Tab, Thumbnail } from "./protocol.js" */
/** @import { Selection } from "./selection.js" */

import { sketch as createSketch } from "../alarms/dom.js";
import { createElement, updateText } from "../shared/dom.js";
import { createButton, reconcileChildren, renderIfChanged } from "./elements.js";

/** @type {[Tab, string][]} */
const TAB_TITLES = [
  ["new", "New and open"],
  ["silenced", "Silenced"],
  ["series", "Series"],
];
const EMPTY_MESSAGES = {
  new: "No new alarms. They appear here as they happen.",
  silenced: "Nothing was silenced. Call an alarm false, and its repeats are listed here.",
  series: "No series matches.",
};
const COLLAPSED_MEMBER_COUNT = 3;
const MEMBER_COUNT_INCREMENT = 30;

/**
 * @typedef {object} ListHandlers
 * @property {(tab: Tab) => void} selectTab
 * @property {(items: Item[]) => void} openItems
 * @property {(seriesId: string) => void} openSeries
 * @property {(visit: string | null) => void} setVisit
 * @property {() => void} showMoreGroups
 * @property {() => void} requestUpdate
 */

export class AlarmList {
  /** @type {Item[][]} What each displayed row selects, from top to bottom. */
  rowItems = [];
  /** @type {Map<string, Thumbnail>} */
  thumbnails = new Map();
  search = /** @type {HTMLInputElement} */ (
    createElement("input", { type: "search", placeholder: "Search", "aria-label": "Search series" })
  );
  /** @type {Map<string, HTMLElement>} The elements of the last render, by key. */
  #elements = new Map();
  /** @type {Map<string, number>} By the id of each member, how many of its group are shown. */
  #memberLimits = new Map();
  #caption = createElement("span.faint");
  #rows = createElement(".rows");
  #handlers;
  #selection;
  #tabs;
  #visitButtons;

  /**
   * @param {Selection} selection
   * @param {ListHandlers} handlers
   */
  constructor(selection, handlers) {
    this.#selection = selection;
    this.#handlers = handlers;
    this.search.oninput = handlers.requestUpdate;
    this.#tabs = TAB_TITLES.map(([tab]) =>
      createElement("button", { role: "tab", onclick: () => handlers.selectTab(tab) }),
    );
    this.#visitButtons = createElement(
      ".row",
      {},
      createButton("Show earlier", () => handlers.setVisit("{}"), { style: "quiet" }),
      createButton("Seen all", () => handlers.setVisit(null), { style: "quiet" }),
    );
    this.node = createElement(
      ".card.alarm-list",
      {},
      createElement(".tabs", { role: "tablist" }, this.#tabs),
      createElement(".row.caption", {}, this.#caption, this.search, this.#visitButtons),
      this.#rows,
    );
  }

  /** The displayed alarms whose thumbnail is missing, followed by those with an outdated one. */
  listThumbnailIds() {
    const ids = this.rowItems
      .filter((items) => items.length === 1)
      .flat()
      .filter(({ id, revision }) => revision && this.thumbnails.get(id)?.revision !== revision)
      .map(({ id }) => id);
    return ids.sort((first, second) => +this.thumbnails.has(first) - +this.thumbnails.has(second));
  }

  /**
   * @param {Tab} tab
   * @param {Summary | null} summary
   * @param {Listing | null} listing Null while it loads.
   * @param {string | null} seriesId The series of the chart.
   */
  render(tab, summary, listing, seriesId) {
    TAB_TITLES.forEach(([name, title], index) => {
      const count = summary?.counts[name] ?? 0;
      this.#tabs[index].ariaSelected = `${name === tab}`;
      renderIfChanged(this.#tabs[index], count, () => [
        title,
        count > 0 && createElement("span.count", {}, count.toLocaleString("en")),
      ]);
    });
    updateText(this.#caption, listing?.caption ?? "");
    this.search.hidden = tab !== "series";
    this.#visitButtons.toggleAttribute("hidden", tab !== "silenced");
    this.rowItems = [];
    const rows = listing ? this.#buildRows(listing, seriesId) : [];
    const usedRows = new Set(rows);
    this.#elements = new Map([...this.#elements].filter(([, row]) => usedRows.has(row)));
    reconcileChildren(this.#rows, rows);
  }

  scrollToSelection() {
    this.#rows.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {Listing} listing
   * @param {string | null} seriesId
   */
  #buildRows({ tab, sections, series, omitted_count: omittedCount }, seriesId) {
    const seriesRows = series.map(({ id, name, status }) => {
      const row = this.#renderElement(id, "button.series-row", [name, status], () => [
        createElement("b", {}, name),
        createElement("span.faint", {}, status),
      ]);
      row.onclick = () => this.#handlers.openSeries(id);
      row.ariaCurrent = `${id === seriesId}`;
      return row;
    });
    const isEmpty = !(series.length || sections[0]?.groups.length);
    return [
      isEmpty ? this.#renderText(".empty", EMPTY_MESSAGES[tab]) : [],
      seriesRows,
      this.#buildMoreButton("series", omittedCount, this.#handlers.showMoreGroups),
      sections.flatMap((section) => this.#buildSection(section)),
    ].flat();
  }

  /** @param {Section} section */
  #buildSection({ title, groups, omitted_count: omittedCount }) {
    return [
      title && groups.length ? this.#renderText("h3", title) : [],
      groups.flatMap((group) => this.#buildGroup(group)),
      this.#buildMoreButton(title, omittedCount, this.#handlers.showMoreGroups),
    ].flat();
  }

  /** @param {Group} group */
  #buildGroup({ relation, items }) {
    if (items.length === 1) return [this.#buildItemRow(items[0], false)];
    const [{ id: firstId }, title] = [items[0], `${items.length} alarms ${relation}`];
    const header = this.#renderElement(`group:${firstId}`, "button.group", title, () => [title]);
    this.#bindRow(header, items);
    const [selectedItem, otherItem] = this.#selection.items;
    const selectedIndex = otherItem ? -1 : items.findIndex(({ id }) => id === selectedItem?.id);
    const limit = items.reduce(
      (maximum, { id }) => Math.max(maximum, this.#memberLimits.get(id) ?? 0),
      Math.max(COLLAPSED_MEMBER_COUNT, selectedIndex + 1),
    );
    const showMoreMembers = () => {
      for (const { id } of items) this.#memberLimits.set(id, limit + MEMBER_COUNT_INCREMENT);
      this.#handlers.requestUpdate();
    };
    return [
      header,
      ...items.slice(0, limit).map((item) => this.#buildItemRow(item, true)),
      ...this.#buildMoreButton(firstId, items.length - limit, showMoreMembers),
    ];
  }

  /**
   * @param {Item} item
   * @param {boolean} isMember
   */
  #buildItemRow(item, isMember) {
    const path = this.thumbnails.get(item.id)?.path;
    const row = this.#renderElement(item.id, "button.alarm", [item, path], () => [
      createElement("span.miniature", {}, path && createSketch(path)),
      createElement(
        "span.words",
        {},
        createElement("b", {}, item.name),
        createElement("span", {}, `${item.description} · ${item.time_text}`),
        createElement("span.faint.state", {}, item.status),
      ),
      createElement("span.severity", {}, item.severity),
    ]);
    Object.assign(row.dataset, { id: item.id, state: item.state });
    row.title = item.severity && `${item.name}\nIts peak score is ${item.severity} the threshold.`;
    row.classList.toggle("member", isMember);
    return this.#bindRow(row, [item]);
  }

  /**
   * @param {HTMLElement} row
   * @param {Item[]} items
   */
  #bindRow(row, items) {
    this.rowItems.push(items);
    row.onclick = () => this.#handlers.openItems(items);
    row.ariaCurrent = `${this.#selection.includesAll(items)}`;
    return row;
  }

  /**
   * @param {string} key
   * @param {number} count
   * @param {() => void} onclick
   */
  #buildMoreButton(key, count, onclick) {
    if (count <= 0) return [];
    const label = `Show more (${count.toLocaleString("en")})`;
    const button = this.#renderElement(`more:${key}`, "button.show-more", label, () => [label]);
    return [Object.assign(button, { onclick })];
  }

  /**
   * @param {string} selector
   * @param {string} text
   */
  #renderText(selector, text) {
    return this.#renderElement(text, selector, text, () => [text]);
  }

  /**
   * @param {string} key
   * @param {string} selector
   * @param {unknown} state
   * @param {() => Children} buildChildren
   */
  #renderElement(key, selector, state, buildChildren) {
    const element = this.#elements.get(key) ?? /** @type {HTMLElement} */ (createElement(selector));
    this.#elements.set(key, element);
    renderIfChanged(element, state, buildChildren);
    return element;
  }
}
