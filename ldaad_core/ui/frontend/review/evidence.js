// The read-only elements of a card: its header, and the evidence for each label.

/** @import { Children } from "../shared/dom.js" */
/** @import { Card, FeatureEvidence, Timeline } from "./protocol.js" */

import { createElement } from "../shared/dom.js";
import { describeSubject } from "./descriptions.js";

// In SVG user units.
const HISTOGRAM_HEIGHT = 40;
const MAX_BAR_HEIGHT = 38;
const BIN_WIDTH = 10;
const BAR_WIDTH = 4;
const TIMELINE_HEIGHT = 100;

const MAX_LARGE_LABEL_LENGTH = 22;

/**
 * @param {Card} card
 * @param {string} previousDecision Empty for an undecided card.
 */
export function createHeader(card, previousDecision) {
  const suffix = previousDecision && createElement("b", {}, ` · ${previousDecision}`);
  return [
    createElement(
      "div",
      {},
      createElement("p.muted", {}, describeSubject(card), suffix),
      createElement("h2", {}, card.headline),
      createElement("p", {}, card.reason),
    ),
    createElement(
      ".labels",
      {},
      createLabel(card.given === null ? null : 1, "Given", card.given ?? "none"),
      createElement("span", { "aria-hidden": "true" }, "→"),
      createLabel(0, card.offerTitle, card.offer),
    ),
  ];
}

/** @param {[column: string, value: string][]} cells */
export function createCellItems(cells) {
  return cells.map(([column, value]) =>
    createElement("div", {}, createElement("dt.muted", {}, column), createElement("dd", {}, value)),
  );
}

/** @param {Card} card */
export function createEvidence(card) {
  const histograms = card.clues.map((feature) => createFeatureHistogram(feature, card.shortNames));
  const heading = "What speaks for each label (this row's value is framed)";
  return [
    histograms.length > 0 && createElement("h3", {}, heading),
    createElement(".clues", {}, histograms),
    createElement(
      ".context",
      {},
      createNeighbourTable(card),
      card.timeline && createTimeline(card.timeline),
    ),
  ];
}

/** @param {[column: string, value: string][]} cells */
export function createCellList(cells) {
  return createElement("dl.cells", {}, createCellItems(cells));
}

/**
 * @param {number | null} classIndex
 * @param {string} caption
 * @param {string} label
 */
function createLabel(classIndex, caption, label) {
  const children = [createElement("small", {}, caption), createElement("b", {}, label)];
  const sizeClass = label.length > MAX_LARGE_LABEL_LENGTH ? "long" : "";
  return createElement(`.label.side-${classIndex}.${sizeClass}`, { title: label }, children);
}

/**
 * @param {number} width
 * @param {number} height
 * @param {string} accessibleName
 * @param {Children} shapes
 */
function createSvg(width, height, accessibleName, ...shapes) {
  const viewport = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" };
  return createElement(
    "svg",
    { ...viewport, role: "img", "aria-label": accessibleName },
    ...shapes,
  );
}

/**
 * @param {FeatureEvidence} feature
 * @param {string[]} classNames
 */
function createFeatureHistogram({ name, value, side, bin, shares, usual }, classNames) {
  const maxFraction = Math.max(...shares.flat(), 0.01);
  const bars = shares.flatMap((fractions, classIndex) =>
    fractions.map((fraction, binIndex) => {
      const height = (MAX_BAR_HEIGHT * fraction) / maxFraction;
      const [x, y] = [binIndex * BIN_WIDTH + 1 + classIndex * BAR_WIDTH, HISTOGRAM_HEIGHT - height];
      return createElement(`rect.side-${classIndex}`, { x, y, width: BAR_WIDTH, height });
    }),
  );
  const bounds = { x: bin * BIN_WIDTH, y: 0, width: BIN_WIDTH, height: HISTOGRAM_HEIGHT };
  const highlight = createElement("rect.here", bounds);
  const width = shares[0].length * BIN_WIDTH;
  const typicalRanges = usual.map((range, classIndex) =>
    createClassCaption(`.usual.side-${classIndex}`, classNames[classIndex], `: usually ${range}`),
  );
  return createElement(
    `.clue.side-${side}`,
    {},
    createElement(
      ".line",
      {},
      createElement("span.name", { title: name }, name),
      createElement("b", {}, value),
    ),
    createElement(".name.muted", {}, `speaks for ${classNames[side]}`),
    createSvg(width, HISTOGRAM_HEIGHT, `${name} in both classes`, highlight, bars),
    typicalRanges,
  );
}

/**
 * @param {"td" | "th"} tag
 * @param {string[]} values
 */
function createTableCells(tag, values) {
  return values.map((value) => createElement(tag, { title: value }, value));
}

/**
 * If the text overflows, `className` is shortened and `suffix` stays whole.
 * @param {string} selector
 * @param {string} className
 * @param {string} suffix
 */
function createClassCaption(selector, className, suffix) {
  const spans = [className, suffix].map((text) => createElement("span", {}, text));
  return createElement(`.named${selector}`, { title: className + suffix }, spans);
}

/** @param {Card} card */
function createNeighbourTable(card) {
  const neighbourRows = card.nearest.map(({ side, line, values }) => {
    const caption = createClassCaption(`.side-${side}`, card.shortNames[side], `, row ${line}`);
    return createElement(
      "tr",
      {},
      createElement("td", {}, caption),
      createTableCells("td", values),
    );
  });
  const table = createElement(
    "table",
    {},
    createElement("tr", {}, createTableCells("th", ["Row", ...card.columns])),
    createElement("tr.own", {}, createTableCells("td", ["This row", ...card.values])),
    neighbourRows,
  );
  return createElement("div", {}, createElement("h3", {}, "Nearest trusted rows"), table);
}

/** @param {Timeline} timeline */
function createTimeline({ name, values, sides, at: currentIndex, span }) {
  const observedValues = values.filter((value) => value !== null);
  const minimum = Math.min(...observedValues);
  const range = Math.max(...observedValues) - minimum || 1;
  const points = values.map((value, index) =>
    value === null ? null : `${index + 0.5} ${TIMELINE_HEIGHT * (1 - (value - minimum) / range)}`,
  );
  /** @type {(index: number, className: string) => Node | null} */
  const createMarker = (index, className) =>
    points[index] ? createElement(`path.${className}`, { d: `M${points[index]}h0` }) : null;
  const segments = points.map(
    (point, index) => point && `${points[index - 1] ? "L" : "M"}${point}`,
  );
  return createElement(
    ".timeline",
    {},
    createElement("h3.name", {}, `Around it in time: ${name}`),
    createSvg(
      values.length,
      TIMELINE_HEIGHT,
      `${name} before and after this row`,
      createElement("path.trace", { d: segments.join("") }),
      createMarker(currentIndex, "ring"),
      points.map((_, index) => createMarker(index, `side-${sides[index]}`)),
    ),
    createElement(
      ".ends",
      {},
      span.map((time) => createElement("span", {}, time)),
    ),
  );
}
