// Streamlit may merge or drop reruns, and renders responses out of order. Every request therefore
// carries the whole outbox and a sequence number, which the response echoes.

// Streamlit keeps a component's last request across a remount, so the numbers must keep increasing.
let lastSequenceNumber = Date.now();

/** Sends a request every `retryDelayMs` for as long as one is required. */
export class RequestLoop {
  isAwaitingResponse = false;
  /** Whether the latest request repeats one that got no response. */
  isTimedOut = false;
  hasQueuedRequest = false;
  #requestNumber = -1;
  #responseNumber = 0;
  #timerId = 0;
  #isStopped = false;
  #options;

  /**
   * @param {object} options
   * @param {number} options.retryDelayMs
   * @param {() => boolean} options.isRequestRequired Evaluated before each scheduled request.
   * @param {(sequenceNumber: number) => void} options.transmitRequest
   */
  constructor(options) {
    this.#options = options;
    this.scheduleRequest(options.retryDelayMs);
  }

  /** Sends a request now, even if another is in flight. */
  sendRequest() {
    this.isTimedOut = this.isAwaitingResponse;
    this.isAwaitingResponse = true;
    this.hasQueuedRequest = false;
    this.#requestNumber = ++lastSequenceNumber;
    this.scheduleRequest(this.#options.retryDelayMs);
    this.#options.transmitRequest(this.#requestNumber);
  }

  /** Coalesces calls into one request, which waits for any request in flight. */
  enqueueRequest() {
    this.hasQueuedRequest = true;
    if (!this.isAwaitingResponse) this.scheduleRequest(0);
  }

  /**
   * Replaces the previously scheduled request.
   * @param {number} delayMs
   */
  scheduleRequest(delayMs) {
    clearTimeout(this.#timerId);
    if (!this.#isStopped) this.#timerId = setTimeout(() => this.#handleTimer(), delayMs);
  }

  /**
   * Returns false for a response that is older than the last accepted one.
   * @param {number | null} sequenceNumber Null if the response echoes no request.
   */
  acceptResponse(sequenceNumber) {
    if (sequenceNumber !== null && sequenceNumber < this.#responseNumber) return false;
    this.#responseNumber = sequenceNumber ?? 0;
    if (sequenceNumber === this.#requestNumber) {
      this.isAwaitingResponse = false;
      this.isTimedOut = false;
    }
    return true;
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#timerId);
  }

  #handleTimer() {
    if (this.#options.isRequestRequired()) return this.sendRequest();
    this.isAwaitingResponse = false;
    this.scheduleRequest(this.#options.retryDelayMs / 2);
  }
}
