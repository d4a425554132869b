import { forecast, plan as loadPlan } from "./api.js";
import { lineChart } from "./chart.js";
import { openCreateDialog } from "./create_dialog.js";
import { fill, h } from "./dom.js";
import { bytePower, fineRate, size, whole } from "./format.js";
import { Refresher } from "./refresher.js";
import { SettingsForm } from "./settings_form.js";
import { card, heading, Problem, table } from "./widgets.js";

/** @import { Plan, Point } from "./api.js" */

const typingMs = 150;

/** The classic Bloom filter of m bits and k hashes. @param {number} capacity @param {number} errorRate */
function textbookFilter(capacity, errorRate) {
  const m = Math.ceil((-capacity * Math.log(errorRate)) / Math.LN2 ** 2);
  const k = Math.max(1, Math.round((m / capacity) * Math.LN2));
  return {
    m,
    k,
    bytes: Math.ceil(m / 8),
    rateAt: (/** @type {number} */ keys) => (1 - Math.exp((-k * keys) / m)) ** k,
  };
}

const layersNote =
  "The textbook has m = −n ln p / (ln 2)² and k = (m / n) ln 2, and never grows. " +
  "Bloomery spends more bits to keep a key within few cache lines, and its ceiling through growth.";
const tableNote =
  "A table takes memory as distinct keys come, and gives it back as they leave. It does so in steps, " +
  "and may be ahead of the plot by an eighth, or by 128 KiB a partition if that is more. " +
  "The textbook is a Bloom filter with the same error rate, which can neither grow nor remove a key.";

/**
 * @param {{capacity: number, ceiling: number | undefined, isTable: boolean | undefined}} wanted
 * @param {Plan} plan @param {Point[]} points
 */
function results({ capacity, ceiling, isTable }, plan, points) {
  const atCapacity = points.find((point) => point.keys === capacity)?.estimated_error_rate ?? NaN;
  const textbook = textbookFilter(capacity, ceiling ?? atCapacity);
  const rows = [
    [isTable ? "Memory at capacity" : "Memory when new", size(plan.bytes), size(textbook.bytes)],
    isTable
      ? ["Memory when new", size(points[0].bytes), size(textbook.bytes)]
      : ["Bits, m", whole(plan.bytes * 8), whole(textbook.m)],
    ["Bits per key", plan.bits_per_key.toFixed(2), (textbook.m / capacity).toFixed(2)],
    ...(isTable ? [] : [["Hashes, k", whole(plan.hashes), whole(textbook.k)]]),
    ["Error rate at capacity", fineRate(atCapacity), fineRate(textbook.rateAt(capacity))],
    ["Partitions", whole(plan.partitions), "1"],
  ].map(([label, ...values]) =>
    h("tr", {}, h("th", { scope: "row" }, label), ...values.map((value) => h("td", {}, value))),
  );

  const keys = points.map((point) => point.keys);
  /** @param {number[]} ours @param {number[]} theirs */
  const lines = (ours, theirs) => [
    { name: "Bloomery", style: "ours", values: ours },
    { name: "Textbook", style: "textbook", values: theirs },
  ];
  const mostBytes = Math.max(textbook.bytes, ...points.map((point) => point.bytes));
  return {
    comparison: table(["", "Bloomery", "Textbook"], h("tbody", {}, ...rows)),
    memory: lineChart("Memory against keys", {
      keys,
      capacity,
      format: size,
      top: mostBytes * 1.05,
      unit: 1024 ** bytePower(mostBytes),
      lines: lines(
        points.map((point) => point.bytes),
        keys.map(() => textbook.bytes),
      ),
    }),
    errors: lineChart("Error rate against keys", {
      keys,
      capacity,
      format: fineRate,
      top: ceiling ? ceiling * 1.9 : points[points.length - 1].estimated_error_rate * 1.05,
      ceiling,
      lines: lines(
        points.map((point) => point.estimated_error_rate),
        keys.map(textbook.rateAt),
      ),
    }),
  };
}

/** @type {import("./main.js").Page} */
export function sizingPage(_query, closed) {
  const problem = new Problem();
  const settings = new SettingsForm({ forPlan: true });
  const [comparison, memory, errors] = [h("div", { class: "comparison" }), h("div"), h("div")];
  const note = h("small");
  const outputs = [card("One replica", comparison, note), card("Memory", memory), card("Error rate", errors)];

  const refresher = new Refresher({ closed, problem }, async (signal) => {
    const wanted = settings.read();
    const { isTable, settings: names } = settings.layout;
    const hasCeiling = names.includes("error_rate");
    if (!("capacity" in wanted) || (hasCeiling && !("error_rate" in wanted)))
      throw new Error(hasCeiling ? "Give a capacity and an error rate." : "Give a capacity.");
    const plan = await loadPlan(wanted, signal);
    const { points } = await forecast(wanted, signal);
    const ceiling = hasCeiling ? Number(wanted.error_rate) : undefined;
    const drawn = results({ capacity: Number(wanted.capacity), ceiling, isTable }, plan, points);
    fill(note, isTable ? tableNote : layersNote);
    fill(comparison, drawn.comparison);
    fill(memory, drawn.memory);
    fill(errors, drawn.errors);
    for (const answer of [comparison, memory, errors]) answer.classList.remove("outdated");
  });
  settings.element.addEventListener("input", () => {
    for (const answer of [comparison, memory, errors]) answer.classList.add("outdated");
    refresher.after(typingMs);
  });

  const create = () => problem.attempt(async () => openCreateDialog(settings.read()));
  return [
    heading("Sizing", h("button", { onclick: create }, "Create this filter…")),
    h("div", { class: "pairs" }, card("What you need", settings.element, problem.element), ...outputs),
  ];
}
