// Updates that leave unchanged elements in place: replacing one would swallow a click in progress.

/** @import { Children } from "../shared/dom.js" */

import { createActionButton } from "../alarms/dom.js";
import { setChildren } from "../shared/dom.js";

/** @type {WeakMap<Element, string>} */
const renderedStates = new WeakMap();

/**
 * Rebuilds the children of `element` only if `state` differs from the last call's.
 * @param {Element} element
 * @param {unknown} state Serializable as JSON.
 * @param {() => Children} buildChildren
 */
export function renderIfChanged(element, state, buildChildren) {
  const json = JSON.stringify(state);
  if (renderedStates.get(element) === json) return;
  renderedStates.set(element, json);
  setChildren(element, ...buildChildren());
}

/**
 * Makes `children` the children of `parent`, and moves only those that are out of order.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function reconcileChildren(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index]);
  });
}

/**
 * @type {(label: string, onClick: () => void, options?: Record<string, unknown>)
 *   => HTMLButtonElement}
 */
export const createButton = /** @type {never} */ (createActionButton);
