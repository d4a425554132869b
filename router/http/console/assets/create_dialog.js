import { createFilter } from "./api.js";
import { h } from "./dom.js";
import { filterLink } from "./filter_page.js";
import { SettingsForm } from "./settings_form.js";
import { field, openDialog } from "./widgets.js";

/** @param {import("./api.js").Settings} [initial] */
export function openCreateDialog(initial) {
  const name = h("input", {
    required: true,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const settings = new SettingsForm({ initial });
  const submit = async () => {
    const filter = await createFilter(name.value, settings.read());
    location.hash = filterLink(filter.name);
  };
  openDialog({ title: "New filter", action: "Create", submit }, field("Name", name), settings.element);
}
