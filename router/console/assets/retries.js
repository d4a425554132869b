// A write whose outcome is unknown keeps its Idempotency-Key, so that it counts once if it is sent again.

// The server remembers a key for ten minutes.
const lastSafeRepeatMs = 9 * 60_000;

/** By all that makes up the write. @type {Map<string, {key: string, sentAt: number}>} */
const unsettled = new Map();
let latest = "";

// Not randomUUID, which a page lacks over plain HTTP.
const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Throws, once, if a repeat would not be safe: the server may have forgotten the first attempt, or another
 * write may have undone it.
 * @param {string} write
 * @returns {{key: string, answered: (status: number) => void}}
 */
export function beginWrite(write) {
  const first = unsettled.get(write);
  if (first && (latest !== write || Date.now() - first.sentAt > lastSafeRepeatMs)) {
    unsettled.delete(write);
    throw new Error(
      "You sent this before, and it may have taken effect. Nothing was sent now; press again to do it anew.",
    );
  }
  const attempt = first ?? { key: freshKey(), sentAt: Date.now() };
  unsettled.set(write, attempt);
  latest = write;
  return {
    key: attempt.key,
    answered(status) {
      // The refusal of a repeat says nothing of the first attempt.
      const refused = !first && status < 500 && status !== 429;
      if (status < 300 || refused) unsettled.delete(write);
    },
  };
}
