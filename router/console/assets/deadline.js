// Longer than a router's --request-timeout, whose error says more.
export const usualPatienceMs = 15_000;

/** Aborts its signal when the server has been silent for too long. */
export class Deadline {
  #passed = new AbortController();
  #timer = 0;
  #ended = false;
  signal = this.#passed.signal;

  /** @param {number | "while alive"} patience in ms; the latter is for work that grows with the size or number of filters */
  constructor(patience) {
    if (patience === "while alive") this.#watch();
    else this.#timer = setTimeout(() => this.#passed.abort(), patience);
  }

  end() {
    this.#ended = true;
    clearTimeout(this.#timer);
  }

  #watch() {
    this.#timer = setTimeout(async () => {
      const probe = new Deadline(usualPatienceMs);
      await fetch("healthz", { signal: probe.signal, cache: "no-store" }).catch(() => this.#passed.abort());
      probe.end();
      if (!this.#ended && !this.signal.aborted) this.#watch();
    }, usualPatienceMs);
  }
}
