import { ApiError, describeFilter, dropFilter } from "./api.js";
import { fill, h, update } from "./dom.js";
import { filterActions } from "./filter_actions.js";
import { chosenLayout, layoutOf, settings, settingText } from "./filter_types.js";
import { counted, duration, rate, since, size, whole } from "./format.js";
import { keysCard } from "./keys_card.js";
import { PartitionsCard } from "./partitions_card.js";
import { RebuildCard } from "./rebuilds.js";
import { Refresher } from "./refresher.js";
import { card, figure, fillBar, fillOf, heading, openDialog, Problem, rateCeiling } from "./widgets.js";

/** @import { Description } from "./api.js" */

const refreshMs = 2000;

/** @param {Description} filter */
function figuresOf(filter) {
  const past = filter.grow ? "it grows to take more" : "it may refuse more keys";
  const { isTable, countsRepeats } = layoutOf(filter);
  const meaning = countsRepeats ? "adds less removes" : isTable ? "each counted once" : "an estimate";
  const note = countsRepeats ? "only distinct keys use it" : fillOf(filter) >= 1 && past;
  return [
    figure("Keys", whole(filter.count), h("small", {}, meaning)),
    figure("Capacity", whole(filter.capacity), h("div", {}, fillBar(filter), note && h("small", {}, note))),
    figure("Error rate today", rate(filter.estimated_error_rate), rateCeiling(filter)),
    figure("Memory", size(filter.bytes), h("small", {}, "for each replica")),
  ];
}

/** @param {string} label @param {import("./dom.js").Child[]} value */
const fact = (label, ...value) => [h("dt", {}, label), h("dd", {}, ...value)];

/** @param {Description} filter */
function settingsOf(filter) {
  const own = layoutOf(filter).settings.flatMap((name) =>
    fact(
      name === "partitions" ? "Partitions at first" : settings[name].label,
      settingText(name, filter[name]),
    ),
  );
  const layout = chosenLayout(filter);
  const earlier = filter.earlier_generations;
  return [
    ...fact("Type", filter.type),
    ...(layout ? fact("Layout", layout) : []),
    ...own,
    ...(earlier ? fact("Earlier settings", `in ${counted(earlier, "generation")}`) : []),
    ...fact("Expires", filter.expires_at ?? "never"),
    ...fact("Idle time", filter.idle_seconds ? duration(filter.idle_seconds) : "none"),
    ...fact("Id", filter.id),
  ];
}

/** @param {Description} filter */
function usageOf({ created_at, last_add_at, checks, hits, count }) {
  /** @type {(time: string | null | undefined, otherwise: string) => import("./dom.js").Child[]} */
  const moment = (time, otherwise) => (time ? [`${since(time)} ago`, h("small", {}, time)] : [otherwise]);
  /** @param {number | undefined} keys */
  const tally = (keys) => (keys === undefined ? "unknown" : counted(keys, "key"));
  return [
    ...fact("Made", ...moment(created_at, "unknown")),
    ...fact("Last add", ...moment(last_add_at, created_at && count === 0 ? "none yet" : "unknown")),
    ...fact("Checks", tally(checks)),
    ...fact("Hits", tally(hits)),
  ];
}

/** @param {Description} filter */
function confirmDrop(filter) {
  const submit = async () => {
    await dropFilter(filter);
    location.hash = "#filters";
  };
  openDialog(
    { title: "Drop this filter?", action: "Drop", danger: true, submit },
    h(
      "p",
      {},
      h("strong", { class: "literal" }, filter.name),
      ` and its ${counted(filter.count, "key")} will be gone for good.`,
    ),
  );
}

/** @type {import("./main.js").Page} */
export function filterPage(query, closed) {
  const name = query.get("name") ?? "";
  /** @type {Description | undefined} */
  let shown;

  const problem = new Problem();
  const drop = h(
    "button",
    { class: "danger", hidden: true, onclick: () => shown && confirmDrop(shown) },
    "Drop…",
  );
  const loss = h("p", { class: "problem", role: "status" });
  const news = h("p", { class: "problem news", role: "status" });
  const rebuild = new RebuildCard(() => refresher.now());
  const figures = h("dl", { class: "figures" });
  const facts = h("dl", { class: "facts" });
  const usage = h("dl", { class: "facts" });
  const usageCard = card(
    "Usage",
    usage,
    h("small", {}, "A hit is a key that a check found present. Both counts are approximate."),
  );
  const content = h("div", { class: "stack" });
  let partitions = new PartitionsCard();

  /** @param {Description | undefined} filter */
  function show(filter) {
    const isAnother = filter?.id !== shown?.id;
    const aged = shown ? 0 : Number(query.get("aged"));
    if (isAnother) {
      update(
        news,
        shown && filter && "Another filter has taken this name since the page was opened.",
        shown?.rebuild && filter && " A rebuild does that when it is committed.",
        aged > 0 && `The import aged this filter by ${duration(aged)}, the time since its export.`,
      );
    }
    shown = filter;
    if (isAnother) {
      partitions = new PartitionsCard();
      const keys =
        filter &&
        keysCard(
          () => shown ?? filter,
          () => refresher.now(),
        );
      const actions =
        filter &&
        filterActions(
          () => shown ?? filter,
          () => refresher.now(),
        );
      fill(
        content,
        keys && figures,
        keys &&
          h(
            "div",
            { class: "split" },
            h("div", { class: "stack" }, keys, usageCard),
            card("Settings", facts),
          ),
        actions,
        filter && partitions.element,
      );
    }
    drop.hidden = !filter;
    rebuild.show(filter);
    update(
      loss,
      filter?.lost_keys_at &&
        `This filter may have lost keys at ${filter.lost_keys_at}. A key that was added before then may be absent.`,
    );
    if (!filter) return;
    update(figures, ...figuresOf(filter));
    update(facts, ...settingsOf(filter));
    update(usage, ...usageOf(filter));
  }

  const refresher = new Refresher({ closed, problem, everyMs: refreshMs }, async (signal) => {
    try {
      const filter = await describeFilter(name, signal);
      show(filter);
      figures.classList.remove("stale");
      await partitions.refresh(filter, signal);
    } catch (error) {
      if (!signal.aborted) figures.classList.add("stale");
      if (error instanceof ApiError && error.code === "filter_not_found") show(undefined);
      throw error;
    }
  });
  return [heading(name, drop), problem.element, loss, news, rebuild.element, content];
}
