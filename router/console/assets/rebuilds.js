import { abandonRebuild } from "./api.js";
import { h, update } from "./dom.js";
import { badge, openDialog } from "./widgets.js";

/** @import { Summary } from "./api.js" */

/** @param {Summary} filter */
export function rebuildBadge({ rebuild, filling }) {
  if (filling) return rebuild ? badge("first build", "warn") : badge("first build abandoned", "bad");
  return rebuild && badge("rebuilding", "plain");
}

/** As one word of a shell. @param {string} text */
const shellWord = (text) => (/^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** The keys come from the user's own source, which a browser cannot read. @param {string} name */
export function howToRebuild(name) {
  const flags = `--url ${shellWord(location.origin)} --exec 'COMMAND'`;
  const words = name.startsWith("-") ? `${flags} -- ${shellWord(name)}` : `${shellWord(name)} ${flags}`;
  return [
    h("p", {}, h("kbd", { class: "literal" }, `bloomery rebuild ${words}`)),
    h(
      "small",
      {},
      "COMMAND prints every key, one on each line. Adds go on meanwhile, and none is lost. ",
      "Flags such as --capacity and --error-rate change the settings.",
    ),
  ];
}

/** @param {Summary} filter @param {string} rebuild @param {() => void} changed */
function confirmAbandon(filter, rebuild, changed) {
  const outcome = filter.filling
    ? "The filter is dropped. If it has taken adds from writers, it stays, and answers no check until it is rebuilt."
    : "The keys that it has loaded are discarded. The filter stays as it is, with every add.";
  openDialog(
    {
      title: filter.filling ? "Abandon this first build?" : "Abandon this rebuild?",
      action: "Abandon",
      danger: true,
      submit: () => abandonRebuild(filter, rebuild).finally(changed),
    },
    h("p", {}, `${outcome} The command that is loading it will fail.`),
  );
}

/** @param {Summary} filter */
function stateOf({ rebuild, filling }) {
  if (!filling)
    return "A rebuild is under way. This filter answers until the new one is committed, and adds go to both.";
  const meanwhile = "It takes adds, but answers no check, since a key that is not loaded would seem absent.";
  return rebuild
    ? `Its first build is under way. ${meanwhile}`
    : `Its first build was abandoned. ${meanwhile} Rebuild it, or drop it.`;
}

/** Tells of a rebuild that is under way, and of a first build that has not been committed. */
export class RebuildCard {
  element = h("section", { class: "card", "aria-label": "Rebuild", hidden: true });
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
  }

  /** @param {Summary | undefined} filter */
  show(filter) {
    this.element.hidden = !filter?.rebuild && !filter?.filling;
    if (!filter || this.element.hidden) return update(this.element);
    const { rebuild } = filter;
    // The id is in the text, so update() replaces the button whenever it would abandon another rebuild.
    const rest = rebuild
      ? [
          h(
            "div",
            { class: "actions" },
            h("button", { onclick: () => confirmAbandon(filter, rebuild, this.#changed) }, "Abandon…"),
            h(
              "small",
              {},
              `Its id is ${rebuild}. It ends by itself if its loader is silent for ten minutes.`,
            ),
          ),
        ]
      : howToRebuild(filter.name);
    update(this.element, h("h2", {}, "Rebuild ", rebuildBadge(filter)), h("p", {}, stateOf(filter)), ...rest);
  }
}
