// The previous visit, from which the list of silenced alarms starts. A reload keeps it.

import { accessStorage } from "../shared/storage.js";

// After this long without a response, as in a hidden tab, a new visit begins.
const VISIT_TIMEOUT_MS = 30 * 60 * 1000;

export class PreviousVisit {
  /** @type {{ token: string | null, renewedAt: number }} */
  #state;
  #storageKey;

  /** @param {string} account */
  constructor(account) {
    this.#storageKey = `ldaad:inbox-visit:${account}`;
    const json = accessStorage("sessionStorage", (storage) => storage.getItem(this.#storageKey));
    this.#state = JSON.parse(json ?? "null") ?? { token: null, renewedAt: 0 };
  }

  /** Null asks the server for the user's last visit. */
  getToken() {
    return Date.now() - this.#state.renewedAt < VISIT_TIMEOUT_MS ? this.#state.token : null;
  }

  /** @param {string | null} token */
  setToken(token) {
    this.#state = { token, renewedAt: Date.now() };
    const json = JSON.stringify(this.#state);
    accessStorage("sessionStorage", (storage) => storage.setItem(this.#storageKey, json));
  }
}
