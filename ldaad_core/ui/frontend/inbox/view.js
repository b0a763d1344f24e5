// Joins the list, the detail and the keyboard. A command names the alarms that were selected when
// its key was pressed, and the list shows its effect before the server has answered.

/** @import { Actions } from "./actions.js" */
/** @import { Command, InboxResponse, Item, Listing, Tab, Verdict } from "./protocol.js" */

import { isShortcut } from "../alarms/dom.js";
import { createElement } from "../shared/dom.js";
import { canAcknowledge, Detail } from "./detail.js";
import { AlarmList } from "./list.js";
import { LiveChart } from "./live_chart.js";
import { Selection } from "./selection.js";

const GROUP_COUNT_INCREMENT = 30;
// An empty selection is filled only after this long without a key, which may still be repeating.
const AUTO_SELECT_DELAY_MS = 2000;
const VERDICT_LABELS = {
  false_alarm: "false alarm",
  incident: "real incident",
  new_normal: "new normal",
};

/**
 * @typedef {object} ViewHandlers
 * @property {() => void} requestUpdate Renders, and sends a request.
 * @property {(message: string) => void} showMessage
 * @property {(visit: string | null) => void} setVisit
 */

export class InboxView {
  /** @type {Tab} */
  #tab = "new";
  /** @type {{ stamp: string, content: Listing } | null} */
  #listing = null;
  /** @type {InboxResponse | null} The last one without an error. */
  #response = null;
  /** @type {Item[][]} The selection before each undo in a row. Verdicts return to them in turn. */
  #interruptedSelections = [];
  #groupLimit = GROUP_COUNT_INCREMENT;
  #autoSelectAt = 0;
  #selection = new Selection();
  #linkedEventId;
  #actions;
  #handlers;
  #chart;
  #list;
  #detail;

  /**
   * @param {Actions} actions
   * @param {string | null} linkedEventId
   * @param {ViewHandlers} handlers
   */
  constructor(actions, linkedEventId, handlers) {
    const { requestUpdate, setVisit } = handlers;
    this.#actions = actions;
    this.#linkedEventId = linkedEventId;
    this.#handlers = handlers;
    this.#chart = new LiveChart({
      requestUpdate,
      selectItem: (item) => {
        this.#selection.items = [item];
        this.#interruptedSelections = [];
      },
    });
    this.#list = new AlarmList(this.#selection, {
      requestUpdate,
      setVisit,
      selectTab: (tab) => this.#selectTab(tab),
      openItems: (items) => this.#openDetail(items),
      openSeries: (seriesId) => this.#openDetail([], seriesId),
      showMoreGroups: () => {
        this.#groupLimit += GROUP_COUNT_INCREMENT;
        requestUpdate();
      },
    });
    this.#detail = new Detail(this.#chart, {
      judgeSelection: (kind) => this.#judgeSelection(kind),
      submitCommand: (command, label) => this.#submitCommand(command, label),
      clearBrush: () => this.#clearBrush(),
      showList: () => this.node.classList.remove("shows-detail"),
    });
    this.node = createElement(".inbox-columns", {}, this.#list.node, this.#detail.node);
  }

  buildRequest() {
    return {
      tab: this.#tab,
      stamps: { listing: this.#listing?.stamp ?? "", chart: this.#chart.stamp },
      group_limit: this.#groupLimit,
      search: this.#list.search.value,
      thumbnail_ids: this.#list.listThumbnailIds(),
      event_id: this.#linkedEventId ?? this.#selection.items[0]?.id ?? null,
      chart: this.#chart.buildRequest(),
    };
  }

  /** Whether a displayed alarm has no thumbnail at all. */
  lacksThumbnail() {
    return this.#list.listThumbnailIds().some((id) => !this.#list.thumbnails.has(id));
  }

  /**
   * @param {InboxResponse} response
   * @param {boolean} isLatest Whether it answers the latest request.
   */
  receiveResponse(response, isLatest) {
    const { listing, chart } = response.parts;
    this.#response = response;
    const newerItems = response.event && isLatest ? [response.event] : [];
    if (listing?.content.tab === this.#tab) {
      const groups = listing.content.sections.flatMap((section) => section.groups);
      const items = groups.flatMap((group) => group.items);
      this.#selection.recordListing(items, !this.#listing);
      this.#listing = listing;
      newerItems.push(...items);
    }
    // While commands are unsent, the server's state is older than the selection's.
    if (!this.#actions.outbox.entries.length) this.#selection.refreshItems(newerItems);
    for (const [id, thumbnail] of Object.entries(response.thumbnails)) {
      this.#list.thumbnails.set(id, thumbnail);
    }
    if (chart) this.#chart.setContent(chart.content, chart.stamp);
    if (this.#linkedEventId && isLatest) this.#openLinkedEvent(response.event);
    this.#selectFirstGroupIfIdle();
  }

  render() {
    const { summary = null, latest_marks: latestMarks = null } = this.#response ?? {};
    this.#list.render(this.#tab, summary, this.#getDisplayedListing(), this.#chart.seriesId);
    this.#detail.render(this.#selection.items, latestMarks);
  }

  undoLastCommand() {
    const step = this.#actions.undoLastCommand();
    if (!step) return this.#handlers.showMessage("There is nothing to undo in this tab.");
    if (step.items.length) {
      this.#selectItems(step.items, [...this.#interruptedSelections, this.#selection.items]);
    }
    this.#handlers.requestUpdate();
  }

  /** @param {KeyboardEvent} event */
  handleKey(event) {
    if (event.key === "Escape" && event.target === this.#detail.note) return this.#clearBrush();
    if (!isShortcut(event)) return;
    /** @type {Record<string, (() => void) | undefined>} */
    const singleActions = {
      a: () => this.#judgeSelection(null),
      f: () => this.#judgeSelection("false_alarm"),
      i: () => this.#judgeSelection("incident"),
      n: () => this.#judgeSelection("new_normal"),
      u: () => this.undoLastCommand(),
      l: () => this.#chart.followNewestRows(),
      0: () => this.#chart.setRange(null),
      escape: () => this.#clearBrush(),
    };
    /** @type {Record<string, (() => void) | undefined>} */
    const repeatedActions = {
      j: () => this.#moveSelection(1),
      k: () => this.#moveSelection(-1),
      arrowdown: () => this.#moveSelection(1),
      arrowup: () => this.#moveSelection(-1),
      arrowleft: () => this.#chart.pan(-0.25),
      arrowright: () => this.#chart.pan(0.25),
      "+": () => this.#chart.zoom(0.5),
      "-": () => this.#chart.zoom(2),
    };
    const key = event.key.toLowerCase();
    const action = repeatedActions[key] ?? (event.repeat ? undefined : singleActions[key]);
    if (!action) return;
    event.preventDefault();
    action();
  }

  close() {
    this.#chart.close();
  }

  /** The listing without the alarms that the unsent commands remove from its first section. */
  #getDisplayedListing() {
    if (!this.#listing) return null;
    const { content } = this.#listing;
    const verdicts = this.#actions.getPendingVerdicts();
    const isListed = (/** @type {Item} */ { id }) =>
      content.tab === "new" ? !verdicts.has(id) : verdicts.get(id) !== "incident";
    const sections = content.sections.map((section, index) => {
      if (index > 0) return section;
      const groups = section.groups.map((it) => ({ ...it, items: it.items.filter(isListed) }));
      return { ...section, groups: groups.filter(({ items }) => items.length) };
    });
    return { ...content, sections };
  }

  /** @param {Tab} tab */
  #selectTab(tab) {
    if (tab === this.#tab) return;
    this.#tab = tab;
    this.#listing = null;
    this.#groupLimit = GROUP_COUNT_INCREMENT;
    this.#autoSelectAt = 0;
    this.#selectItems([]);
  }

  /**
   * @param {Item[]} items
   * @param {Item[][]} interruptedSelections
   * @param {string | null} seriesId
   */
  #selectItems(items, interruptedSelections = [], seriesId = items[0]?.series_id ?? null) {
    this.#selection.items = items;
    this.#interruptedSelections = interruptedSelections;
    this.#linkedEventId = null;
    this.#detail.note.value = "";
    this.#chart.showSeries(seriesId, items[0]?.view ?? null);
    if (!(items.length || seriesId)) this.node.classList.remove("shows-detail");
    this.#handlers.requestUpdate();
    this.#list.scrollToSelection();
  }

  /**
   * On a narrow screen, the detail replaces the list.
   * @param {Item[]} items
   * @param {string} [seriesId]
   */
  #openDetail(items, seriesId) {
    this.node.classList.add("shows-detail");
    this.#selectItems(items, [], seriesId);
  }

  /** @param {Item | null} item */
  #openLinkedEvent(item) {
    this.#linkedEventId = null;
    if (item) return this.#openDetail([item]);
    this.#autoSelectAt = Infinity; // The user expects the linked alarm, not another one.
    this.#handlers.showMessage(
      "The linked alarm does not exist, or was deleted after its retention.",
    );
  }

  #selectFirstGroupIfIdle() {
    const isBusy = this.#selection.items.length || this.#chart.seriesId || this.#linkedEventId;
    if (isBusy || performance.now() < this.#autoSelectAt) return;
    const groups = this.#getDisplayedListing()?.sections[0]?.groups ?? [];
    const items = this.#selection.findDisplayedItems(groups.map((group) => group.items));
    if (items.length) this.#selectItems(items);
  }

  /** @param {number} offset */
  #moveSelection(offset) {
    const rows = this.#list.rowItems;
    const [firstItem] = this.#selection.items;
    let index = rows.findIndex((items) => this.#selection.equalsItems(items));
    if (index < 0) index = rows.findIndex((items) => items.some(({ id }) => id === firstItem?.id));
    const items = rows[index < 0 ? 0 : index + offset];
    if (items) this.#selectItems(items);
  }

  /** @param {Verdict | "new_normal" | null} kind Null acknowledges. */
  #judgeSelection(kind) {
    this.#autoSelectAt = performance.now() + AUTO_SELECT_DELAY_MS;
    if (this.#chart.brush) {
      if (kind) return this.#markBrush(kind);
      return this.#handlers.showMessage("A stretch is selected. Mark it, or press Esc first.");
    }
    if (kind === "new_normal") {
      return this.#handlers.showMessage("Drag across the step and some of the new level first.");
    }
    const { items } = this.#selection;
    if (!items.length) return this.#handlers.showMessage("No alarm is selected.");
    const judgedItems = items.filter((item) => (kind ? item.is_alarm : canAcknowledge(item)));
    if (!judgedItems.length) {
      const problem = kind ? "can only be acknowledged" : "needs no acknowledgement";
      return this.#handlers.showMessage(`This alarm ${problem}.`);
    }
    const sections = this.#getDisplayedListing()?.sections ?? [];
    const nextItems = this.#interruptedSelections.pop() ?? this.#selection.findNextItems(sections);
    const subject = judgedItems.length > 1 ? `${judgedItems.length} alarms` : judgedItems[0].name;
    this.#submitCommand(
      { type: "judge", targets: judgedItems.map(({ target }) => target), verdict: kind },
      `${kind ? VERDICT_LABELS[kind] : "acknowledged"}, ${subject}`,
      judgedItems,
    );
    if (nextItems) this.#selectItems(nextItems, this.#interruptedSelections);
  }

  /** @param {Verdict | "new_normal"} kind */
  #markBrush(kind) {
    const { brush, seriesId } = this.#chart;
    if (!(brush && seriesId)) return;
    const [[start, end], note] = [brush.exact, this.#detail.note.value];
    const label = `${VERDICT_LABELS[kind]} on the chart`;
    this.#submitCommand({ type: "mark", series_id: seriesId, start, end, kind, note }, label);
    this.#selection.items = []; // A second press must not apply to the alarm behind the brush.
    this.#clearBrush();
  }

  #clearBrush() {
    this.#chart.brush = null;
    this.#detail.note.value = "";
    this.#handlers.requestUpdate();
  }

  /**
   * @param {Command} command
   * @param {string} label
   * @param {Item[]} [items]
   */
  #submitCommand(command, label, items) {
    this.#actions.submitCommand(command, label, items);
    this.#handlers.showMessage("");
    this.#handlers.requestUpdate();
  }
}
