// An event card's plots: the event with its context and its draggable bounds, and the example.

/** @import { Band, Channel, EventView, Plot } from "./protocol.js" */
/** @typedef {"start" | "cut" | "end"} BoundName */

import { createElement, setChildren } from "../shared/dom.js";
import { getSelectionEnd } from "./selection.js";

const PLOT_HEIGHT = 100;
const SNAP_DISTANCE_PX = 5;
const FAST_STEP = 10;
/** @type {Record<BoundName, string>} */
const BOUND_TITLES = { start: "Start", cut: "Split", end: "End" };
/** @type {Record<string, number>} */
const STEPS_BY_KEY = { ArrowLeft: -1, ArrowRight: 1 };

/**
 * @param {EventView} event A drag changes its `start`, `cut` or `end`.
 * @param {(() => void) | null} onChange Null if the bounds are fixed.
 */
export function createEventPlots(event, onChange) {
  const { plot, example, decidedBands, firstTimes, lastTimes } = event;
  const overlay = createElement(".overlay");
  const selection = createElement(".selection");
  const handles = onChange ? createHandles(event, overlay, handleChange) : [];
  function handleChange() {
    updateOverlay(event, selection, handles);
    onChange?.();
  }
  setChildren(overlay, selection, handles);
  updateOverlay(event, selection, handles);
  const hint = onChange
    ? "Given labels and readings: drag the start or the end"
    : "Undo the decision to change its period";
  return createElement(
    ".event",
    {},
    createElement(
      ".event-plot",
      {},
      createElement("h3.name", {}, hint),
      createPlot(plot, overlay),
      decidedBands.length > 0 && createBands(plot, decidedBands, "Reviewed: "),
      createElement(
        ".ends",
        {},
        [firstTimes[0], lastTimes.at(-1)].map((time) => createElement("span", {}, time)),
      ),
    ),
    example &&
      createElement(
        ".example-plot",
        {},
        createElement("h3.name", { title: example.title }, `Example of ${example.title}`),
        createPlot(
          example.plot,
          createElement(".overlay", {}, createSpan(".selected", example.plot, example)),
        ),
        createElement(".ends", {}, example.caption),
      ),
  );
}

/**
 * @param {Plot} plot
 * @param {Node} overlay
 */
function createPlot(plot, overlay) {
  const channels = plot.channels.map((channel) => createChannel(plot, channel));
  return createElement(".plot", {}, createBands(plot, plot.bands, ""), channels, overlay);
}

/**
 * @param {Plot} plot
 * @param {Band[]} bands
 * @param {string} prefix
 */
function createBands(plot, bands, prefix) {
  const elements = bands.map((band) => {
    const element = createSpan(`.band.side-${band.side}`, plot, band);
    element.setAttribute("title", prefix + band.text);
    return setChildren(element, prefix + band.text);
  });
  return createElement(".bands", {}, elements);
}

/**
 * A line through the buckets' means, over strokes from their minima to their maxima.
 * @param {Plot} plot
 * @param {Channel} channel
 */
function createChannel({ edges }, { name, lows, means, highs, valueRange }) {
  const centres = means.map((_, index) => (edges[index] + edges[index + 1]) / 2);
  /** @type {(index: number, value: number | null) => string} */
  const formatPoint = (index, value) => `${centres[index]} ${PLOT_HEIGHT - (value ?? 0)}`;
  const indices = [...means.keys()].filter((index) => means[index] !== null);
  const line = indices.map(
    (index) =>
      `${(means[index - 1] ?? null) === null ? "M" : "L"}${formatPoint(index, means[index])}`,
  );
  const strokes = indices.map(
    (index) => `M${formatPoint(index, lows[index])}L${formatPoint(index, highs[index])}`,
  );
  const viewport = { viewBox: `0 0 ${edges.at(-1)} ${PLOT_HEIGHT}`, preserveAspectRatio: "none" };
  return createElement(
    ".channel",
    {},
    createElement(
      ".line",
      {},
      createElement("span.name", { title: name }, name),
      createElement("span.name.muted", {}, valueRange.join(" to ")),
    ),
    createElement(
      "svg",
      { ...viewport, role: "img", "aria-label": `${name} over time` },
      createElement("path.extremes", { d: strokes.join("") }),
      createElement("path.means", { d: line.join("") }),
    ),
  );
}

/**
 * @param {string} selector
 * @param {Plot} plot
 * @param {{ start: number, end: number }} buckets
 */
function createSpan(selector, plot, { start, end }) {
  const [left, right] = [start, end].map((index) => getPercentage(plot, index));
  return createElement(selector, { style: { left: `${left}%`, width: `${right - left}%` } });
}

/**
 * @param {Plot} plot
 * @param {number} edgeIndex
 */
function getPercentage({ edges }, edgeIndex) {
  return (100 * edges[edgeIndex]) / edges[edges.length - 1];
}

/**
 * Shades the selected buckets that have rows, and positions the handles.
 * @param {EventView} event
 * @param {Element} selection
 * @param {(HTMLElement | SVGElement)[]} handles
 */
function updateOverlay(event, selection, handles) {
  /** @type {{ start: number, end: number }[]} */
  const spans = [];
  for (let index = event.start; index < getSelectionEnd(event); index++) {
    const last = spans.at(-1);
    if (!event.rowRanges[index].length) continue;
    if (last?.end === index) last.end++;
    else spans.push({ start: index, end: index + 1 });
  }
  const { plot, cut, end } = event;
  setChildren(
    selection,
    spans.map((span) => createSpan(".selected", plot, span)),
    cut !== undefined && createSpan(".remainder", plot, { start: cut, end }),
  );
  for (const handle of handles) {
    const name = /** @type {BoundName} */ (handle.dataset.bound);
    const index = event[name] ?? 0;
    handle.style.left = `${getPercentage(plot, index)}%`;
    handle.setAttribute("aria-valuenow", `${index}`);
    const time = name === "end" ? event.lastTimes[index - 1] : event.firstTimes[index];
    handle.setAttribute("aria-valuetext", time);
  }
}

/**
 * @param {EventView} event
 * @param {Element} overlay The element whose width is that of the plot.
 * @param {() => void} onChange
 */
function createHandles(event, overlay, onChange) {
  /** @type {BoundName[]} */
  const names = event.cut === undefined ? ["start", "end"] : ["start", "end", "cut"];
  return names.map((name) => {
    const handle = /** @type {HTMLElement} */ (
      createElement(".handle", {
        role: "slider",
        tabIndex: 0,
        title: BOUND_TITLES[name],
        "aria-label": BOUND_TITLES[name],
        "aria-valuemax": event.rowRanges.length,
        "data-bound": name,
      })
    );
    const moveHandle = (/** @type {number} */ index) => {
      event[name] = clampBound(event, name, index);
      onChange();
    };
    handle.onpointerdown = ({ pointerId }) => handle.setPointerCapture(pointerId);
    handle.onpointermove = ({ pointerId, clientX }) => {
      if (handle.hasPointerCapture(pointerId)) moveHandle(findNearestEdge(event, overlay, clientX));
    };
    handle.onkeydown = (keyEvent) => {
      const step = STEPS_BY_KEY[keyEvent.key];
      if (!step) return;
      keyEvent.preventDefault();
      moveHandle((event[name] ?? 0) + step * (keyEvent.shiftKey ? FAST_STEP : 1));
    };
    return handle;
  });
}

/**
 * Keeps at least one bucket between adjacent bounds.
 * @param {EventView} event
 * @param {BoundName} name
 * @param {number} index
 */
function clampBound({ start, cut, end, rowRanges }, name, index) {
  const limits = {
    start: [0, (cut ?? end) - 1],
    cut: [start + 1, end - 1],
    end: [(cut ?? start) + 1, rowRanges.length],
  };
  const [minimum, maximum] = limits[name];
  return Math.min(Math.max(index, minimum), maximum);
}

/**
 * A change of the given label attracts the pointer within SNAP_DISTANCE_PX.
 * @param {EventView} event
 * @param {Element} overlay
 * @param {number} clientX
 */
function findNearestEdge({ plot }, overlay, clientX) {
  const { left, width } = overlay.getBoundingClientRect();
  const labelEdges = new Set(plot.bands.map(({ start }) => start));
  const distances = plot.edges.map((_, index) => {
    const distance = Math.abs(left + (width * getPercentage(plot, index)) / 100 - clientX);
    return labelEdges.has(index) && distance <= SNAP_DISTANCE_PX
      ? distance - SNAP_DISTANCE_PX
      : distance;
  });
  return distances.indexOf(Math.min(...distances));
}
