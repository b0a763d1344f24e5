// DOM construction. Strings become text nodes, so user input is never parsed as markup.

/** @typedef {Node | string | number | false | null | undefined} Child Falsy values are omitted. */
/** @typedef {(Child | Child[])[]} Children */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path", "rect"]);

/**
 * @param {string} selector `tag.class.class`; the default tag is `div`.
 * @param {Record<string, unknown>} properties `role`, hyphenated names and all names of an SVG
 *   element are set as attributes. `style` is an object.
 * @param {Children} children
 * @returns {HTMLElement | SVGElement}
 */
export function createElement(selector, properties = {}, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const isSvg = SVG_TAGS.has(tag);
  const element = isSvg
    ? document.createElementNS(SVG_NAMESPACE, tag)
    : document.createElement(tag || "div");
  element.classList.add(...classNames.filter(Boolean));
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else if (isSvg || name.includes("-") || name === "role") element.setAttribute(name, `${value}`);
    else Object.assign(element, { [name]: value });
  }
  return setChildren(element, ...children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Children} children
 * @returns {T} `element`
 */
export function setChildren(element, ...children) {
  const nodes = children.flat().filter(Boolean);
  element.replaceChildren(...nodes.map((node) => (node instanceof Node ? node : `${node}`)));
  return element;
}

/**
 * Skips an unchanged `text`, which a screen reader would announce again in a live region.
 * @param {Element} element
 * @param {string} text
 */
export function updateText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The hint is `aria-hidden`, so a button's accessible name is its visible label.
 * @param {string} key
 */
export function createKeyHint(key) {
  return createElement("kbd", { "aria-hidden": "true" }, key);
}

/**
 * Whether `event` is the second or a later click of a double click.
 * @param {MouseEvent} event
 */
export function isRepeatedClick(event) {
  return event.detail > 1;
}

/**
 * Whether the event's target or one of its ancestors matches `selector`.
 * @param {Event} event
 * @param {string} selector
 */
export function isTargetInside({ target }, selector) {
  return target instanceof Element && target.closest(selector) !== null;
}
