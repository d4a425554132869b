const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {number} value */
export const whole = (value) => grouped.format(value);

/** @param {number} value */
export const short = (value) => compact.format(value);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The power of 1024 that `bytes` is written in. @param {number} bytes */
export const bytePower = (bytes) => Math.floor(Math.log2(Math.max(bytes, 1)) / 10);

/** @param {number} bytes */
export function size(bytes) {
  const power = bytePower(bytes);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))} ${byteUnits[power]}`;
}

const longUnits = Object.entries({ day: 86400, hour: 3600, minute: 60 });

/** In the largest unit that is exact. @param {number} seconds */
export function duration(seconds) {
  const [noun, length] = longUnits.find(([, one]) => seconds % one === 0) ?? ["second", 1];
  return counted(seconds / length, noun);
}

/** How long ago that was by the browser's clock, rounded down. @param {string} time */
export function since(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = longUnits.find(([, length]) => seconds >= length);
  return unit ? counted(Math.floor(seconds / unit[1]), unit[0]) : "<\u00a01 minute";
}

/** @param {number} share @param {number} digits */
export function percent(share, digits = 3) {
  const value = share * 100;
  return `${value >= 100 ? whole(value) : value.toLocaleString("en-US", { maximumSignificantDigits: digits })}%`;
}

/** A percentage while that is easy to read. @param {number} chance */
export function rate(chance) {
  if (chance === 0 || chance >= 1e-5) return percent(chance);
  return chance < 1e-12 ? "< 1 in 1T" : `1 in ${short(1 / chance)}`;
}

/** Like `rate`, but tells the smallest apart. @param {number} chance */
export const fineRate = (chance) =>
  chance > 0 && chance < 1e-9 ? `${Number(chance.toPrecision(2))}` : rate(chance);

/** @param {string} name */
export const filterLink = (name) => `#filter?${new URLSearchParams({ name })}`;

/** @param {string} prefix @param {string} [sort] by name without it */
export function listLink(prefix, sort) {
  const query = `${new URLSearchParams({ ...(prefix && { prefix }), ...(sort && { sort }) })}`;
  return query ? `#filters?${query}` : "#filters";
}
