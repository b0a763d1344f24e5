// The card's inputs for labels and comments.

/** @import { RowComment } from "./protocol.js" */

import { createElement, createKeyHint, isRepeatedClick, setChildren } from "../shared/dom.js";

const MAX_COMMENT_LENGTH = 2000;

/**
 * @param {string[]} labels
 * @param {string[]} keys The shortcut of each label, or empty.
 * @param {(label: string) => void} onSelect
 */
export function createLabelButtons(labels, keys, onSelect) {
  const buttons = labels.map((label, index) => {
    const key = keys[index];
    const properties = { onclick: () => onSelect(label), ...(key && { "data-key": key }) };
    return createElement("button", properties, label, key && createKeyHint(key));
  });
  return createElement(".choices", {}, buttons);
}

/**
 * Enter selects the label that equals the typed text, or else the only one that contains it.
 * @param {string[]} labels
 * @param {(label: string) => void} onSelect
 */
export function createLabelSearch(labels, onSelect) {
  const input = createTextInput("Type a label, and press Enter.", (text) => {
    const matches = findLabels(labels, text);
    const exactMatch = matches.find((label) => label.toLowerCase() === text.trim().toLowerCase());
    if (exactMatch || matches.length === 1) onSelect(exactMatch ?? matches[0]);
  });
  const results = createElement("div", {}, createLabelButtons(labels, [], onSelect));
  input.oninput = () =>
    setChildren(results, createLabelButtons(findLabels(labels, input.value), [], onSelect));
  return createElement(".label-search", {}, input, results);
}

/**
 * @param {string} initialText
 * @param {(text: string) => void} onInput
 * @param {() => void} onSubmit Called on Enter, unless a new comment is blank.
 */
export function createCommentInput(initialText, onInput, onSubmit) {
  const hint = "Write a comment. Enter saves it, and Escape discards it.";
  const input = createTextInput(hint, (text) => (text.trim() || initialText) && onSubmit());
  Object.assign(input, { maxLength: MAX_COMMENT_LENGTH, value: initialText });
  input.oninput = () => onInput(input.value);
  return input;
}

/**
 * @param {RowComment} comment
 * @param {{ onEdit: () => void, onRemove: () => void } | null} actions Null for a colleague's.
 */
export function createComment({ author, comment }, actions) {
  /** @type {(title: string, onClick: () => void) => Node} */
  const createButton = (title, onClick) => {
    const onclick = (/** @type {MouseEvent} */ event) => isRepeatedClick(event) || onClick();
    return createElement("button", { onclick }, title);
  };
  return createElement(
    ".comment-line",
    {},
    createElement("p.comment", {}, `${author}: ${comment}`),
    actions && [createButton("Edit", actions.onEdit), createButton("Remove", actions.onRemove)],
  );
}

/**
 * @param {string} hint
 * @param {(text: string) => void} onEnter
 */
function createTextInput(hint, onEnter) {
  const properties = { placeholder: hint, "aria-label": hint };
  const input = /** @type {HTMLInputElement} */ (createElement("input", properties));
  input.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit binds C and R to its own shortcuts.
    if (event.key === "Enter" && !event.isComposing) onEnter(input.value);
  };
  return input;
}

/**
 * @param {string[]} labels
 * @param {string} query
 */
function findLabels(labels, query) {
  return labels.filter((label) => label.toLowerCase().includes(query.trim().toLowerCase()));
}
