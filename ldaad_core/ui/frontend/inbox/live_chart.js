// The Alarms page's chart on a growing series. New rows change neither the zoom nor the selection.

/** @import { AlarmChart, Brush, ChartContent, Item, Range, Span } from "./protocol.js" */

import { Chart } from "../alarms/chart.js";
import { createElement } from "../shared/dom.js";
import { createButton } from "./elements.js";

const LEGEND = {
  value: "Value",
  band: "Expected",
  score: "Before marks",
  suppressed: "After marks",
  threshold: "Threshold",
};
// Following stops before the selection enters this share of the range at its left edge.
const LEFT_MARGIN_SHARE = 0.05;

export class LiveChart {
  /** @type {string | null} */
  seriesId = null;
  /** @type {ChartContent | null} Null until the rows of `seriesId` have arrived. */
  content = null;
  /** @type {Brush | null} */
  brush = null;
  stamp = "";
  /** @type {Range | null} Null for all rows. */
  #range = null;
  #isFollowing = false;
  /** @type {Item | null} */
  #item = null;
  #keepsItemInView = true;
  #handlers;
  #chart;
  #liveButton = createButton("Live", () => this.followNewestRows(), {
    key: "L",
    style: "quiet.live",
    title: "Follow the newest rows",
  });

  /** @param {{ selectItem: (item: Item) => void, requestUpdate: () => void }} handlers */
  constructor(handlers) {
    this.#handlers = handlers;
    const chart = new Chart({
      view: (/** @type {Range | null} */ range) => this.setRange(range),
      select: (/** @type {Brush | { item: Item } | null} */ span) => this.#selectSpan(span),
    });
    this.#chart = /** @type {AlarmChart} */ (/** @type {unknown} */ (chart));
    /** @type {(label: string, title: string, onclick: () => void) => Element} */
    const createTool = (label, title, onclick) =>
      createElement("button.quiet", { title, "aria-label": title, onclick }, label);
    const legend = createElement(
      ".legend",
      {},
      Object.entries(LEGEND).map(([name, text]) => createElement(`span.key.key-${name}`, {}, text)),
      createElement("span.spring"),
      createElement(
        ".row",
        {},
        createTool("+", "Zoom in", () => this.zoom(0.5)),
        createTool("−", "Zoom out", () => this.zoom(2)),
        createTool("All", "Show all rows", () => this.setRange(null)),
        this.#liveButton,
      ),
    );
    this.node = /** @type {HTMLElement} */ (
      createElement(".live-chart", {}, legend, this.#chart.node)
    );
  }

  get #isDrawn() {
    return Boolean(this.content?.plot);
  }

  buildRequest() {
    if (!this.seriesId) return null;
    return { series_id: this.seriesId, range: this.#range, is_following: this.#isFollowing };
  }

  /**
   * @param {string | null} seriesId
   * @param {Range | null} range
   */
  showSeries(seriesId, range) {
    if (seriesId !== this.seriesId) this.content = null;
    this.seriesId = seriesId;
    this.brush = null;
    this.stamp = "";
    this.#range = range;
    this.#isFollowing = false;
    this.#keepsItemInView = true;
    if (this.#isDrawn) this.#chart.show(range);
  }

  /**
   * @param {ChartContent} content
   * @param {string} stamp
   */
  setContent(content, stamp) {
    if (content.series_id !== this.seriesId) return;
    const previousRange = this.#isDrawn ? this.#range : undefined;
    this.content = content;
    this.stamp = stamp;
    if (!content.outline) return;
    this.#advanceRange(content.last_time);
    this.#chart.setOutline(content.outline);
    if (this.#range !== previousRange || this.#isFollowing) this.#chart.show(this.#range);
    this.#chart.setPlot({ ...content.plot, events: content.events, stamp });
  }

  /** @param {Item | null} item The alarm to highlight. */
  render(item) {
    this.#item = item?.is_alarm ? item : null;
    this.node.hidden = !this.seriesId || (this.content !== null && !this.#isDrawn);
    this.node.inert = !this.#isDrawn; // It still shows the previous series.
    this.#liveButton.ariaPressed = `${this.#isFollowing || !this.#range}`;
    const span = this.#item && { from: this.#item.span[0], to: this.#item.span[1] };
    this.#chart.selection = this.brush ?? span;
    if (this.#isDrawn) this.#chart.drawBrush(this.#chart.dragged ?? this.#chart.selection);
  }

  /** @param {Range | null} range */
  setRange(range) {
    if (!this.content?.outline) return;
    this.#chart.show(range);
    this.#range = this.#chart.view;
    const minEnd = this.content.last_time - this.content.outline.step / 2;
    this.#isFollowing = this.#chart.range[1] >= minEnd;
    this.#handlers.requestUpdate();
  }

  /**
   * Zooms around the newest row, unless that would move the selection out of the range.
   * @param {number} factor
   */
  zoom(factor) {
    if (!this.#isDrawn) return;
    const { range, selection } = this.#chart;
    const [start, end] = range;
    const isLive = this.#isFollowing || !this.#range;
    let center = isLive ? end : (start + end) / 2;
    if (selection && selection.to >= start && selection.from <= end) {
      const staysInRange = isLive && selection.to >= end - factor * (end - start);
      if (!staysInRange) center = (selection.from + selection.to) / 2;
    }
    this.#chart.zoom(factor, center);
  }

  /** @param {number} share */
  pan(share) {
    if (this.#isDrawn) this.#chart.pan(share);
  }

  followNewestRows() {
    this.#isFollowing = true;
    this.#keepsItemInView = false;
    this.stamp = "";
    this.#handlers.requestUpdate();
  }

  close() {
    this.#chart.close();
  }

  /**
   * Moves the range to end at `lastTime`, unless that would move the selection out of it.
   * @param {number} lastTime
   */
  #advanceRange(lastTime) {
    if (!this.#range) return;
    const [start, end] = this.#range;
    this.#isFollowing ||= end >= lastTime;
    if (!this.#isFollowing || this.#chart.dragged) return;
    const [shift, margin] = [lastTime - end, LEFT_MARGIN_SHARE * (end - start)];
    const anchor = this.brush?.from ?? (this.#keepsItemInView ? this.#item?.span[1] : undefined);
    const isAnchorLeaving =
      anchor !== undefined && shift > 0 && anchor >= start && anchor < start + shift + margin;
    if (isAnchorLeaving) this.#isFollowing = false;
    else this.#range = [start + shift, lastTime];
  }

  /** @param {(Span & { item?: Item }) | { item: Item } | null} span */
  #selectSpan(span) {
    this.brush = span && !span.item ? /** @type {Brush} */ (span) : null;
    if (span?.item) this.#handlers.selectItem(span.item);
    this.#handlers.requestUpdate();
  }
}
