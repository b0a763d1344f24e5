// @ts-nocheck
// The chart: the figure, what is laid over it, the overview strip, and the pointer.

import { createElement as h, setChildren as fill } from "../shared/dom.js";
import { clamp, drag, sketch } from "./dom.js";
import { domains, figure, loadPlotly, MARGIN, scoreScale, unpackPlot } from "./figure.js";

class Chart {
  // `on` holds the desk's handlers: view and select.
  constructor(on) {
    this.on = on;
    this.canvas = h(".canvas");
    this.layers = h(".layers");
    this.brush = h(".brush", { hidden: true });
    this.tip = h(".tip", { hidden: true });
    this.area = h(".area", { role: "group", "aria-label": "Chart. Drag across a stretch to mark it." }, this.layers, this.brush, this.tip);
    this.area.style.inset = `${MARGIN.t}px ${MARGIN.r}px ${MARGIN.b}px ${MARGIN.l}px`;
    this.window = h(".window");
    this.outlineSketch = h("");
    this.overview = h(".overview", { title: "The whole series. Drag to choose what the chart shows." }, this.outlineSketch, this.window);
    this.overview.style.margin = `0 ${MARGIN.r}px 0 ${MARGIN.l}px`;
    this.node = h(".chart", {}, h(".stage", {}, this.canvas, this.area), this.overview);
    Object.assign(this, { pending: [], showP: false, preview: null, selection: null });

    this.area.onpointerdown = (event) => this.press(event);
    this.area.onpointermove = (event) => this.hover(event);
    this.area.onpointerleave = () => (this.tip.hidden = true);
    this.area.ondblclick = () => on.view(null);
    this.area.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.overview.onpointerdown = (event) => this.pressOverview(event);
    this.sizes = new ResizeObserver(() => this.draw());
    this.sizes.observe(this.canvas.parentElement);
  }

  get range() {
    return this.view ?? this.outline.extent;
  }

  setOutline(outline) {
    this.outline = outline;
    fill(this.outlineSketch, sketch(outline.before, outline.after));
  }

  setPlot(plot) {
    this.plot = unpackPlot(plot);
    this.draw();
  }

  // Shows the data at hand in a new range; the detail follows from the server.
  show(range) {
    const [first, last] = this.outline.extent;
    const length = range && clamp(range[1] - range[0], 8 * this.outline.step, Infinity);
    const start = range && clamp((range[0] + range[1] - length) / 2, first, last - length);
    this.view = range && length < last - first ? [start, start + length] : null;
    this.draw();
  }

  zoom(factor, around = (this.range[0] + this.range[1]) / 2) {
    this.on.view(this.range.map((edge) => around + (edge - around) * factor));
  }

  pan(share) {
    this.on.view(this.range.map((edge) => edge + share * (this.range[1] - this.range[0])));
  }

  draw() {
    if (!this.plot || this.frame) return;
    this.frame = requestAnimationFrame(async () => {
      const Plotly = await loadPlotly().catch((error) => void fill(this.canvas, error.message));
      this.frame = null;
      const { clientWidth: width, clientHeight: height } = this.canvas.parentElement;
      if (!Plotly || !width) return;
      const styles = getComputedStyle(this.node);
      const colour = (name) => styles.getPropertyValue(`--${name}`).trim();
      const { plot, range, showP } = this;
      const threshold = this.preview ?? plot.threshold;
      await Plotly.react(this.canvas, figure(plot, { range, threshold, showP, colour, width, height }));
      this.drawLayers();
      Object.assign(this.node.dataset, { drawn: plot.stamp, detail: plot.range.join(), range: range.join() });
    });
  }

  drawLayers() {
    if (!this.plot) return;
    const { marks, offered, events, channels } = this.plot;
    const rows = domains(channels.length);
    const name = (text, row) => h(".row-name", { style: { top: `${100 * (1 - row[1])}%` } }, text);
    const stretch = (spec, span, title) => h(spec, { title, style: this.placed(span) });
    const newest = { from: this.outline.provisional, to: this.outline.extent[1] };
    fill(
      this.layers,
      stretch(".provisional", newest, `Provisional: the newest ${this.outline.lookahead} scores may change as data arrives`),
      offered.map((span) => stretch(".mark.offered", span, "Known incident, from the file")),
      marks.map((mark) => stretch(`.mark.${mark.kind}`, mark, mark.title)),
      this.pending.map((mark) => stretch(`.mark.unsaved.${mark.kind}`, mark, "Not saved yet")),
      channels.map((channel, n) => name(channel.name, rows[n + 1])),
      name(scoreScale(this.plot).type ? "Score, on a log scale" : "Score", rows[0]),
      events.toReversed().map((event) => this.flag(event)),
    );
    this.drawBrush(this.dragged ?? this.selection);
    Object.assign(this.window.style, this.placed({ from: this.range[0], to: this.range[1] }, this.outline.extent));
    this.window.hidden = !this.view;
  }

  flag(event) {
    const left = this.share(event.peak);
    if (left < 0 || left > 1) return null;
    const title = [event.title, event.fault, `score ${event.score}`, event.state].filter(Boolean).join(" · ");
    const onpointerdown = (press) => {
      press.stopPropagation();
      this.on.select(event);
    };
    return h(`.flag.${event.status}`, { title, onpointerdown, style: { left: `${100 * left}%` } });
  }

  drawBrush(span) {
    this.brush.hidden = !span;
    if (span) Object.assign(this.brush.style, this.placed(span));
  }

  share(x, [start, end] = this.range) {
    return (x - start) / (end - start);
  }

  placed({ from, to }, range) {
    const [left, right] = [from, to].map((x) => this.share(x, range));
    const display = right < 0 || left > 1 ? "none" : "";
    return { left: `${100 * clamp(left, 0, 1)}%`, width: `${100 * (clamp(right, 0, 1) - clamp(left, 0, 1))}%`, display };
  }

  at(clientX, node = this.area, [start, end] = this.range) {
    const box = node.getBoundingClientRect();
    return start + (end - start) * clamp((clientX - box.left) / box.width, 0, 1);
  }

  press(event) {
    if (!this.plot || event.button) return;
    const [origin, range] = [this.at(event.clientX), this.range];
    if (event.shiftKey) {
      const moved = (x) => range.map((edge) => edge + origin - this.at(x, this.area, range));
      return drag(event, (x) => this.show(moved(x)), (x) => this.on.view(moved(x)));
    }
    const span = (x) => ({ from: Math.min(origin, this.at(x)), to: Math.max(origin, this.at(x)) });
    drag(
      event,
      (x) => this.drawBrush((this.dragged = span(x))),
      (x) => {
        this.dragged = null;
        this.on.select(Math.abs(x - event.clientX) < 3 ? this.eventNear(x) : this.brushed(span(x)));
      },
    );
  }

  brushed({ from, to }) {
    const exact = [Math.ceil(from * this.outline.scale), Math.floor(to * this.outline.scale)];
    return { from, to, exact: exact.sort((a, b) => a - b).map((edge) => BigInt(edge).toString()) };
  }

  eventNear(clientX) {
    const [low, high] = [this.at(clientX - 4), this.at(clientX + 4)];
    return this.plot.events.find(({ from, to }) => to >= low && from <= high) ?? null;
  }

  pressOverview(event) {
    if (!this.plot || event.button) return;
    const at = (x) => this.at(x, this.overview, this.outline.extent);
    const [origin, range] = [at(event.clientX), this.range];
    const slides = this.view && event.target === this.window;
    const chosen = (x) => {
      if (slides) return range.map((edge) => edge + at(x) - origin);
      if (Math.abs(x - event.clientX) >= 3) return [origin, at(x)].sort((a, b) => a - b);
      return range.map((edge) => edge + origin - (range[0] + range[1]) / 2);
    };
    const outlined = ([from, to]) => {
      this.window.hidden = false;
      Object.assign(this.window.style, this.placed({ from, to }, this.outline.extent));
    };
    drag(event, (x) => outlined(chosen(x)), (x) => this.on.view(chosen(x)));
  }

  wheel(event) {
    if (!this.plot || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), this.at(event.clientX));
  }

  hover({ clientX, buttons }) {
    this.tip.hidden = !this.plot || buttons > 0;
    if (this.tip.hidden) return;
    const { x, wall, channels, score, tuned_score: tunedScore, suppressed, p } = this.plot;
    const [wanted, slack] = [this.at(clientX), this.at(clientX + 1) - this.at(clientX - 1)];
    // The loudest column under the pointer, or else the nearest: a spike is one pixel wide.
    const away = (n) => Math.max(slack, Math.abs(x[n] - wanted));
    let n = 0;
    x.forEach((_, other) => {
      if (away(other) < away(n) || (away(other) === away(n) && score[other] > score[n])) n = other;
    });
    const number = (value, digits) => (Number.isNaN(value) ? "gap" : String(+value.toPrecision(digits)));
    const value = ({ lowest, highest }) => [...new Set([number(lowest[n], 6), number(highest[n], 6)])].join(" to ");
    const time = wall && new Date(Math.round(wall[n])).toISOString().replace("T", " ").replace(/(\.000)?Z/, "");
    const tunedX = tunedScore && tunedScore[n] !== score[n] ? `x ${number(tunedScore[n], 3)}, ` : "";
    const tuned = p[n] > 0 || tunedX ? `, ${number(suppressed[n], 3)} after marks (${tunedX}p ${p[n].toFixed(2)})` : "";
    const provisional = this.outline.lookahead && x[n] >= this.outline.provisional ? " (provisional)" : "";
    fill(
      this.tip,
      h("b", {}, time || `Row ${x[n]}`),
      channels.map((channel) => h("", {}, `${channel.name}: ${value(channel)}`)),
      h("", {}, Number.isNaN(score[n]) ? "No score" : `Score ${number(score[n], 3)}${tuned}${provisional}`),
    );
    const share = this.share(wanted);
    this.tip.style.left = `${100 * share}%`;
    this.tip.classList.toggle("leftwards", share > 0.6);
  }

  close() {
    this.sizes.disconnect();
    window.Plotly?.purge(this.canvas);
  }
}

export { Chart };
