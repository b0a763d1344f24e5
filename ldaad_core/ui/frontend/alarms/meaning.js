// Renders how the server interpreted marks, with a button for each scope.

/** @import { MarkMeaning, MeaningActions } from "./protocol.js" */

import { createElement } from "../shared/dom.js";
import { createActionButton } from "./dom.js";

/**
 * @param {MarkMeaning} meaning
 * @param {MeaningActions} actions
 */
export function createMeaningButtons({ ids, scopes, can_copy: canCopy }, actions) {
  const scopeButtons = scopes.map(({ scope, label, is_current: isCurrent }) =>
    createActionButton(label, () => actions.act({ type: "scope", ids, scope }), {
      style: "quiet",
      "aria-pressed": isCurrent,
    }),
  );
  return createElement(
    ".meaning-buttons",
    {},
    scopeButtons.length > 0 &&
      createElement(".scopes", { role: "group", "aria-label": "Silence it" }, scopeButtons),
    canCopy &&
      createActionButton("Apply to other series…", () => actions.copyMarks(ids), {
        style: "quiet",
      }),
  );
}
