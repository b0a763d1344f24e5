// @ts-nocheck
// The Plotly figure. It gets numbers and tick labels only: names and notes are drawn as HTML text.

import { createElement as h } from "../shared/dom.js";
import { unpack } from "./dom.js";

const MARGIN = { l: 54, r: 34, t: 18, b: 38 };
const MIN_TICK_PIXELS = 64;
const GRID = "rgba(138,151,165,0.18)";

function loadPlotly() {
  window.ldaadPlotly ??= new Promise((resolve, reject) => {
    // Relative to the page, so that it works under a reverse proxy's prefix.
    const script = h("script", { src: "ldaad/plotly.min.js", onload: () => resolve(window.Plotly) });
    script.onerror = () => {
      delete window.ldaadPlotly;
      reject(new Error("The chart could not be loaded. Reload the page."));
    };
    document.head.append(script);
  });
  return window.ldaadPlotly;
}

function unpackPlot(plot) {
  const arrays = (source, names) => ({
    ...source,
    ...Object.fromEntries(names.map((name) => [name, source[name] && unpack(source[name])])),
  });
  const channels = plot.channels.map((each) => arrays(each, ["lowest", "highest", "lower", "upper"]));
  return { ...arrays(plot, ["x", "wall", "score", "tuned_score", "suppressed", "p"]), channels };
}

// The share of the height that each row takes, from the bottom: the scores, then each channel.
function domains(count) {
  const [scores, title] = [count > 1 ? 0.32 : 0.42, 0.07];
  const each = (1 - scores) / count;
  const rows = Array.from({ length: count }, (_, n) => [1 - (n + 1) * each, 1 - n * each - title]);
  return [[0, scores - title], ...rows];
}

// One closed shape for each stretch without a gap; a plain fill would bridge the gaps.
function band(x, lower, upper) {
  const shape = { x: [], y: [] };
  for (let start = 0, stop = 0; start < x.length; start = stop + 1) {
    for (stop = start; stop < x.length && !Number.isNaN(lower[stop]); ) stop++;
    if (stop === start) continue;
    shape.x.push(...x.slice(start, stop), ...x.slice(start, stop).reverse(), null);
    shape.y.push(...upper.slice(start, stop), ...lower.slice(start, stop).reverse(), null);
  }
  return shape;
}

// A line cannot show a point that has a gap on both sides.
function lonePoints(x, y, color) {
  const isGap = (n) => Number.isNaN(y[n] ?? NaN);
  const alone = (_, n) => !isGap(n) && isGap(n - 1) && isGap(n + 1);
  return { x: x.filter(alone), y: y.filter(alone), mode: "markers", marker: { color, size: 3.5 } };
}

// Beside a towering score, the threshold and the small alarms would lie flat on the axis.
function scoreScale({ score, suppressed, threshold }) {
  const top = [...score, ...suppressed].reduce((most, value) => (value > most ? value : most), 0);
  if (top < 25 * threshold) return { rangemode: "tozero" };
  return { type: "log", dtick: Math.ceil(Math.log10(top / threshold) / 4), range: [threshold / 4, 1.3 * top].map(Math.log10) };
}

function channelTraces(plot, { lowest, highest, lower, upper }, yaxis, colour) {
  // Up through one column and down through the next.
  const doubled = (one, other) => Float64Array.from({ length: 2 * one.length }, (_, n) => ((n + 1) & 2 ? other : one)[n >> 1]);
  const [x, y] = plot.exact ? [plot.x, highest] : [doubled(plot.x, plot.x), doubled(lowest, highest)];
  return [
    { ...band(plot.x, lower, upper), name: "band", fill: "toself", fillcolor: `${colour}38`, line: { width: 0 } },
    { x, y, name: "value", line: { color: colour, width: plot.exact ? 1.4 : 1 } },
    lonePoints(plot.x, highest, colour),
  ].map((trace) => ({ mode: "lines", yaxis, ...trace }));
}

function figure(plot, { range, threshold, showP, colour, width, height }) {
  const rows = domains(plot.channels.length);
  const line = (name, style, more) => ({ name, x: plot.x, y: plot[name], mode: "lines", line: style, ...more });
  const data = [
    line("score", { color: colour("muted"), width: 1 }, { opacity: 0.6 }),
    line("suppressed", { color: colour("score"), width: 1.4 }),
    lonePoints(plot.x, plot.score, colour("muted")),
    lonePoints(plot.x, plot.suppressed, colour("score")),
    { name: "threshold", x: range, y: [threshold, threshold], mode: "lines", line: { color: colour("alarm"), width: 1.2, dash: "dash" } },
    ...plot.channels.flatMap((each, n) => channelTraces(plot, each, `y${n + 2}`, colour("value"))),
  ];
  const tickStride = Math.ceil((MIN_TICK_PIXELS * plot.ticks.at.length) / (width - MARGIN.l - MARGIN.r));
  const hasRoom = (_, index) => index % tickStride === 0;
  const axis = { gridcolor: GRID, zeroline: false, nticks: 4, ticklabelstandoff: 4 };
  const layout = {
    width,
    height,
    margin: { ...MARGIN, autoexpand: false },
    showlegend: false,
    font: { size: 11 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    xaxis: { type: "linear", range: [...range], tickvals: plot.ticks.at.filter(hasRoom), ticktext: plot.ticks.text.filter(hasRoom), tickangle: 0, showgrid: false, zeroline: false, ticks: "outside", ticklen: 3, tickcolor: colour("muted"), showline: true, linecolor: GRID },
    yaxis: { ...axis, domain: rows[0], ...scoreScale(plot) },
  };
  rows.slice(1).forEach((domain, n) => (layout[`yaxis${n + 2}`] = { ...axis, domain }));
  if (showP) {
    data.push(line("p", { color: colour("high_risk"), width: 1.2 }, { yaxis: "y9" }));
    layout.yaxis9 = { overlaying: "y", side: "right", range: [0, 1.05], tickvals: [0, 1], showgrid: false, zeroline: false };
  }
  return { data, layout, config: { staticPlot: true, displayModeBar: false, showSendToCloud: false } };
}

export { domains, figure, loadPlotly, MARGIN, scoreScale, unpackPlot };
