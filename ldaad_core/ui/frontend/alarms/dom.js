// @ts-nocheck
// Building elements. Strings become text nodes, so users' words are never read as markup.

import { createElement as h } from "../shared/dom.js";

// The key hint is `aria-hidden`, so the accessible name is the visible `label`.
function button(label, onclick, { key, style = "", ...properties } = {}) {
  if (key) properties["aria-keyshortcuts"] = key;
  return h(`button.${style}`, { type: "button", onclick, ...properties }, label, key && h("kbd", { "aria-hidden": "true" }, key));
}

// Ignores the second click of a double click, by which time the button may have another target.
function createActionButton(label, onclick, options) {
  return button(h("span", {}, label), (event) => void (event.detail > 1 || onclick()), options);
}

function sketch(...paths) {
  const box = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" };
  return h("svg.sketch", box, paths.map((d) => h("path", { d })));
}

function unpack(text) {
  const raw = atob(text);
  const bytes = new Uint8Array(raw.length);
  for (let at = 0; at < raw.length; at++) bytes[at] = raw.charCodeAt(at);
  return new Float64Array(bytes.buffer);
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Calls `move` with the pointer's x until it is released, then `drop`.
function drag(event, move, drop) {
  const node = event.currentTarget;
  node.setPointerCapture(event.pointerId);
  const ended = new AbortController();
  const listen = (name, handler) => node.addEventListener(name, handler, { signal: ended.signal });
  listen("pointermove", ({ clientX }) => move(clientX));
  listen("pointercancel", () => ended.abort());
  listen("pointerup", ({ clientX }) => {
    ended.abort();
    drop(clientX);
  });
}

// False for a key press that has a modifier, or belongs to a text field or an open dialog.
function isShortcut(event) {
  const isTyping = event.target.closest?.("input:not([type=checkbox]), textarea, select, [role=combobox]");
  return !(isTyping || document.querySelector("[role=dialog]") || event.ctrlKey || event.metaKey || event.altKey);
}

export { button, clamp, createActionButton, drag, isShortcut, sketch, unpack };
