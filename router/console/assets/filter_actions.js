import {
  ApiError,
  changeFilter,
  describeFilter,
  exportFilter,
  mergeFilter,
  replaceFilter,
  setExpiry,
} from "./api.js";
import { openLikeDialog } from "./create_dialog.js";
import { fill, h } from "./dom.js";
import { filterTypes, settings } from "./filter_types.js";
import { counted, whole } from "./format.js";
import { howToRebuild } from "./rebuilds.js";
import { readNumber, settingInput } from "./settings_form.js";
import { card, choice, field, nameInput, openDialog } from "./widgets.js";

/** @import { Description } from "./api.js" */
/** @typedef {(filter: import("./api.js").Summary, changed: () => void) => void} Action */

/** @type {Action} */
function expire(filter, changed) {
  const setting = settings.ttl_seconds;
  const time = h("input", { required: true, pattern: ".*\\S.*", autocomplete: "off" });
  const submit = async () => {
    await setExpiry(filter, readNumber(time, setting));
    changed();
  };
  openDialog(
    { title: "Expiry", action: "Set", submit },
    h(
      "p",
      {},
      filter.expires_at ? `This filter expires at ${filter.expires_at}.` : "This filter has no expiry.",
    ),
    field(setting.label, time, `${setting.hint}; or the word never`),
  );
}

/** @type {Action} */
function changeSettings(filter, changed) {
  const { changes } = filterTypes[filter.type];
  const inputs = [...(changes?.settings ?? []), "idle_seconds"].map((name) => {
    const input = settingInput(settings[name], Number(filter[name]) || "");
    input.required = name !== "idle_seconds";
    return { name, input };
  });
  // Only what was edited is sent, so that another's change to the rest stands.
  const submit = async () => {
    const edits = inputs
      .filter(({ input }) => input.value !== input.defaultValue)
      .map(({ name, input }) => [name, readNumber(input, settings[name])]);
    if (edits.length > 0) await changeFilter(filter, Object.fromEntries(edits));
    changed();
  };
  openDialog(
    { title: "Change settings", action: "Change", submit },
    h(
      "div",
      { class: "fields" },
      ...inputs.map(({ name, input }) => field(settings[name].label, input, settings[name].hint)),
    ),
    changes && h("p", {}, changes.effect),
    h("p", {}, "A new idle time counts from now, so it never drops the filter at once. Empty it for none."),
    h("small", {}, "The filter keeps its keys. Its other settings change only by a rebuild."),
  );
}

/** @type {Action} */
function merge(filter, changed) {
  const from = nameInput();
  openDialog(
    { title: "Merge", action: "Merge", submit: () => mergeFilter(filter, from.value).then(changed) },
    field(
      "Other filter",
      from,
      "Its keys are added to this one, and it stays. It needs the same settings and seed",
    ),
  );
}

/** @type {Action} */
function replace(filter, changed) {
  const from = nameInput();
  const consent = h("div", { hidden: true });
  /** The smaller filter that the user was asked about. @type {Description | undefined} */
  let smaller;

  /** @param {Description | undefined} source */
  function askAbout(source) {
    smaller = source;
    consent.hidden = !source;
    fill(
      consent,
      source && field("Replace it with the smaller filter", h("input", { type: "checkbox", required: true })),
    );
  }
  from.addEventListener("input", () => askAbout(undefined));

  async function submit() {
    const agreed = smaller && { from_id: smaller.id, allow_shrink: true };
    const name = from.value;
    try {
      await replaceFilter(filter, { from: name, ...agreed });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === "precondition_failed") askAbout(undefined);
      if (error.code !== "would_shrink") throw error;
      const [own, other] = await Promise.all([filter.name, name].map((one) => describeFilter(one)));
      if (name === from.value) askAbout(other);
      throw new Error(
        `This filter has ${counted(own.count, "key")}, and “${name}” only ${whole(other.count)}, ` +
          "as after a load that was cut short. Nothing was changed. If you mean it, tick the box.",
        { cause: error },
      );
    }
    changed();
  }
  openDialog(
    { title: "Replace this filter?", action: "Replace", danger: true, submit },
    field(
      "Other filter",
      from,
      "It takes this name and loses its own. This filter's keys will be gone for good",
    ),
    consent,
  );
}

/** @type {Action} */
function download(filter) {
  const format = choice(filterTypes[filter.type].formats);
  const submit = async (/** @type {AbortSignal} */ closed) => {
    const href = URL.createObjectURL(await exportFilter(filter, format.value, closed));
    h("a", { href, download: `${filter.name}.${format.value}` }).click();
    URL.revokeObjectURL(href);
  };
  openDialog(
    { title: "Export", action: "Download", onlyReads: true, submit },
    field("Format", format, "The browser holds the whole file; for a large filter, use bloomery export"),
  );
}

/** @param {() => import("./api.js").Summary} shown as it was last seen @param {() => void} changed */
export function filterActions(shown, changed) {
  /** @type {(label: string, action: Action) => HTMLElement} */
  const button = (label, action) => h("button", { onclick: () => action(shown(), changed) }, label);
  return card(
    "Manage",
    h(
      "div",
      { class: "actions" },
      button("Change settings…", changeSettings),
      button("Expiry…", expire),
      button("New like this…", ({ name }) => openLikeDialog(name)),
      filterTypes[shown().type].merges && button("Merge…", merge),
      button("Replace…", replace),
      button("Export…", download),
    ),
    h("details", {}, h("summary", {}, "Rebuild it from its source"), ...howToRebuild(shown().name)),
  );
}
