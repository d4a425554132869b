import { forecast, plan as loadPlan } from "./api.js";
import { lineChart } from "./chart.js";
import { openCreateDialog } from "./create_dialog.js";
import { fill, h } from "./dom.js";
import { bytePower, rate, size, whole } from "./format.js";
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

/** @param {number} capacity @param {number} errorRate @param {Plan} plan @param {Point[]} points */
function results(capacity, errorRate, plan, points) {
  const textbook = textbookFilter(capacity, errorRate);
  const atCapacity = points.find((point) => point.keys === capacity)?.estimated_error_rate ?? NaN;
  const rows = [
    ["Memory", size(plan.bytes), size(textbook.bytes)],
    ["Bits, m", whole(plan.bytes * 8), whole(textbook.m)],
    ["Bits per key", plan.bits_per_key.toFixed(2), (textbook.m / capacity).toFixed(2)],
    ["Hashes, k", whole(plan.hashes), whole(textbook.k)],
    ["Error rate at capacity", rate(atCapacity), rate(textbook.rateAt(capacity))],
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
      format: rate,
      top: errorRate * 1.9,
      ceiling: errorRate,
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
  const outputs = [
    card(
      "One replica, when new",
      comparison,
      h(
        "small",
        {},
        "The textbook has m = −n ln p / (ln 2)² and k = (m / n) ln 2, and never grows. " +
          "Bloomery spends more bits to keep a key within few cache lines, and its ceiling through growth.",
      ),
    ),
    card("Memory", memory),
    card("Error rate", errors),
  ];

  const refresher = new Refresher({ closed, problem }, async (signal) => {
    const wanted = settings.read();
    if (!("capacity" in wanted && "error_rate" in wanted))
      throw new Error("Give a capacity and an error rate.");
    const plan = await loadPlan(wanted, signal);
    const { points } = await forecast(wanted, signal);
    const drawn = results(Number(wanted.capacity), Number(wanted.error_rate), plan, points);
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
