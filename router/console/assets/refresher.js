/** @import { Problem } from "./widgets.js" */

/** Keeps a page up to date while it is open and visible. A newer load always cancels an older one. */
export class Refresher {
  #loading = new AbortController();
  #timer = 0;

  /**
   * @param {{closed: AbortSignal, problem: Problem, everyMs?: number}} options
   * @param {(signal: AbortSignal) => Promise<unknown>} load
   */
  constructor(options, load) {
    this.options = options;
    this.load = load;
    options.closed.addEventListener("abort", () => this.#stop());
    if (options.everyMs) {
      document.addEventListener("visibilitychange", () => document.hidden || this.now(), {
        signal: options.closed,
      });
    }
    this.after(0);
  }

  now() {
    this.after(0);
  }

  /** @param {number} delayMs */
  after(delayMs) {
    this.#stop();
    if (!this.options.closed.aborted) this.#timer = setTimeout(() => this.#run(), delayMs);
  }

  async #run() {
    const { problem, everyMs } = this.options;
    this.#loading = new AbortController();
    const { signal } = this.#loading;
    await problem.attempt(() => this.load(signal));
    if (everyMs && !signal.aborted && !document.hidden) this.after(everyMs);
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#loading.abort();
  }
}
