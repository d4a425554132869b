import { h, svg } from "./dom.js";
import { counted, short } from "./format.js";

/**
 * @typedef {object} Chart
 * @property {number[]} keys along the x axis, rising from 0
 * @property {{name: string, style: string, values: number[]}[]} lines each with a value for the first keys
 * @property {number} capacity marked on the x axis
 * @property {number} top of the y axis at least; lines that go further are cut off
 * @property {number} [unit] that the y axis counts in round numbers of
 * @property {number} [ceiling] marked on the y axis
 * @property {(value: number) => string} format
 */

const [width, height] = [460, 250];
const [left, right, top, bottom] = [72, 444, 18, 212];

/** Round numbers from 0 to `most` or just beyond. @param {number} most @param {number} unit */
function ticksTo(most, unit) {
  const rough = most / unit / 5;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = unit * magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, index) => index * step);
}

/** A line chart whose values are read with the pointer or the arrow keys. @param {string} title @param {Chart} chart */
export function lineChart(title, { keys, lines, capacity, top: least, unit = 1, ceiling, format }) {
  const mostKeys = keys[keys.length - 1];
  const yTicks = ticksTo(least, unit);
  /** @param {number} value */
  const x = (value) => left + ((right - left) * value) / mostKeys;
  /** @param {number} value */
  const y = (value) => bottom - ((bottom - top) * value) / yTicks[yTicks.length - 1];
  /** @param {number} value @param {string} style */
  const across = (value, style) =>
    svg("line", { class: style, x1: left, x2: right, y1: y(value), y2: y(value) });
  /** @param {number} atX @param {number} atY @param {string} anchor @param {string} text */
  const label = (atX, atY, anchor, text) => svg("text", { x: atX, y: atY, "text-anchor": anchor }, text);

  const cursor = svg("line", { class: "cursor", y1: top, y2: bottom });
  const readout = h("p", { class: "legend", "aria-hidden": "true" });
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      class: "chart",
      tabindex: 0,
      role: "slider",
      "aria-label": title,
      "aria-valuemin": 0,
      "aria-valuemax": mostKeys,
    },
    ...yTicks.flatMap((value) => [
      across(value, "grid"),
      label(left - 8, y(value) + 4, "end", format(value)),
    ]),
    ...ticksTo(mostKeys, 1)
      .filter((value) => Number.isInteger(value) && value <= mostKeys)
      .map((value) => label(x(value), bottom + 18, "middle", short(value))),
    label((left + right) / 2, height - 3, "middle", "keys added"),
    svg("line", { class: "mark", x1: x(capacity), x2: x(capacity), y1: top, y2: bottom }),
    label(Math.min(x(capacity), right - 10), top - 7, "middle", "capacity"),
    ceiling !== undefined && across(ceiling, "mark"),
    ceiling !== undefined && label(left + 4, y(ceiling) - 5, "start", "ceiling"),
    cursor,
    // An inner picture cuts off what leaves it.
    svg(
      "svg",
      { y: top, width, height: height - top, viewBox: `0 ${top} ${width} ${height - top}` },
      ...lines.toReversed().map(({ style, values }) =>
        svg("polyline", {
          class: style,
          points: values
            .map((value, index) => `${x(keys[index])},${Math.max(y(value), -100 * height)}`)
            .join(" "),
        }),
      ),
    ),
  );

  let at = 0;
  /** @param {number} index */
  function moveTo(index) {
    at = Math.max(0, Math.min(index, keys.length - 1));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${x(keys[at])}`);
    const values = lines.map(
      (line) => `${line.name} ${at < line.values.length ? format(line.values[at]) : "full"}`,
    );
    const where = `At ${counted(keys[at], "key")}:`;
    readout.replaceChildren(
      where,
      ...lines.map((line, row) => h("span", {}, h("i", { class: line.style }), values[row])),
    );
    picture.ariaValueNow = `${keys[at]}`;
    picture.ariaValueText = `${where} ${values.join(", ")}`;
  }

  picture.addEventListener("pointermove", (event) => {
    const box = picture.getBoundingClientRect();
    const share = (((event.clientX - box.left) * width) / box.width - left) / (right - left);
    moveTo(Math.round(share * (keys.length - 1)));
  });
  picture.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -keys.length, End: keys.length }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    moveTo(at + step);
  });
  moveTo(keys.indexOf(capacity));
  return h("div", {}, picture, readout);
}
