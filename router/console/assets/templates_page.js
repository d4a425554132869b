import { deleteTemplate, listTemplates, putTemplate } from "./api.js";
import { h, update } from "./dom.js";
import { settings, settingText } from "./filter_types.js";
import { listLink } from "./format.js";
import { Refresher } from "./refresher.js";
import { SettingsForm } from "./settings_form.js";
import { field, heading, nameInput, openDialog, Problem, table } from "./widgets.js";

/** @import { Template } from "./api.js" */

const refreshMs = 5000;

/** @param {() => void} changed */
function openNew(changed) {
  const prefix = nameInput();
  const form = new SettingsForm({});
  const submit = async () => {
    const [name, wanted] = [prefix.value, form.read()];
    if ((await listTemplates()).templates.some((one) => one.prefix === name))
      throw new Error("This prefix has a template already. Nothing was changed; use its Edit button.");
    await putTemplate(name, wanted).finally(changed);
  };
  openDialog(
    { title: "New template", action: "Create", submit },
    field("Prefix", prefix, "How the names start, such as “seen:”. Plain text, not a pattern"),
    form.element,
  );
}

/** @param {Template} template @param {() => void} changed */
function openEdit({ prefix, ...initial }, changed) {
  const form = new SettingsForm({ initial });
  openDialog(
    {
      title: "Edit this template",
      action: "Save",
      submit: () => putTemplate(prefix, form.read()).then(changed),
    },
    h(
      "p",
      {},
      "New filters under ",
      h("strong", { class: "literal" }, prefix),
      " get these settings. Those that exist keep theirs.",
    ),
    form.element,
  );
}

/** @param {Template} template @param {() => void} changed */
function confirmDelete({ prefix }, changed) {
  const submit = () => deleteTemplate(prefix).finally(changed);
  openDialog(
    { title: "Delete this template?", action: "Delete", danger: true, submit },
    h(
      "p",
      {},
      "The filters under ",
      h("strong", { class: "literal" }, prefix),
      " stay, but an add to a missing one will no longer make it with these settings.",
    ),
  );
}

/**
 * It shows every setting, so update() replaces the buttons whenever the template has changed.
 * @param {Template} template @param {() => void} changed
 */
function rowOf(template, changed) {
  const { prefix, type = "bloom", layout } = template;
  const given = Object.keys(settings)
    .filter((name) => name in template)
    .map((name) => h("li", {}, h("small", {}, settings[name].label), settingText(name, template[name])));
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      h("span", { class: "literal" }, prefix),
      h("small", {}, `${type}`, layout ? ` · ${layout}` : null),
    ),
    h("td", {}, given.length > 0 ? h("ul", { class: "given" }, ...given) : "The defaults"),
    h(
      "td",
      {},
      h(
        "div",
        { class: "actions" },
        h("a", { href: listLink(prefix), class: "link" }, "Its filters"),
        h("button", { onclick: () => openEdit(template, changed) }, "Edit…"),
        h("button", { class: "danger", onclick: () => confirmDelete(template, changed) }, "Delete…"),
      ),
    ),
  );
}

/** @type {import("./main.js").Page} */
export function templatesPage(_query, closed) {
  const problem = new Problem();
  const body = h("tbody");
  const list = table(["Prefix", "Settings", "Manage"], body);
  const empty = h("p", { class: "empty", role: "status" }, "Loading…");
  const changed = () => refresher.now();

  /** @type {Refresher} */
  const refresher = new Refresher({ closed, problem, everyMs: refreshMs }, async (signal) => {
    const { templates } = await listTemplates(signal);
    update(body, ...templates.map((template) => rowOf(template, changed)));
    list.hidden = templates.length === 0;
    update(empty, templates.length === 0 && "No templates yet. Make one with New template.");
  });

  list.hidden = true;
  return [
    heading("Templates", h("button", { class: "primary", onclick: () => openNew(changed) }, "New template")),
    h(
      "p",
      {},
      "An add to a missing filter makes it from the template with the longest prefix that fits its name.",
    ),
    problem.element,
    h("div", { class: "card flush rows templates" }, list, empty),
  ];
}
