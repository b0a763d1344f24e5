// @ts-nocheck
// The Undo and Redo buttons. Each sends the id of the action that its title names.

import { createElement as h } from "../shared/dom.js";
import { createActionButton } from "./dom.js";

const UNSAVED_DESCRIPTIONS = {
  mark: "new mark",
  edit: "change to the mark",
  scope: "change to the mark",
  remove: "removal of the mark",
  accept_known: "marking known incidents",
  decline_known: "ignoring known incidents",
  threshold: "threshold change",
  restore: "restore of a version",
};

class UndoButtons {
  constructor(sendAction) {
    this.sendAction = sendAction;
    this.serverStates = {};
    this.buttons = {
      undo: createActionButton("Undo", () => this.send("undo"), { key: "U" }),
      redo: createActionButton("Redo", () => this.send("redo"), { key: "Y" }),
    };
    this.node = h(".undo-buttons", {}, Object.values(this.buttons));
    this.render([]);
  }

  // While `pendingActions` is not empty, `serverStates` names an action that is no longer the last.
  render(pendingActions) {
    const last = pendingActions.at(-1);
    const description = UNSAVED_DESCRIPTIONS[last?.type];
    this.states = last ? { undo: description && { target: last.action, series: last.series, description } } : this.serverStates;
    for (const [direction, verb] of Object.entries({ undo: "Undo", redo: "Redo" })) {
      const [node, state] = [this.buttons[direction], this.states[direction]];
      node.disabled = !state;
      node.title = state ? `${verb} ${state.description}` : verb;
    }
    // Redo keeps its width: a longer label would move it under the pointer that clicked Undo.
    this.buttons.undo.firstChild.textContent = this.buttons.undo.title;
  }

  send(direction) {
    const state = this.states[direction];
    if (state) this.sendAction({ type: direction, target: state.target, series: state.series });
  }
}

export { UndoButtons };
