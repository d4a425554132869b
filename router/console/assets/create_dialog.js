import { createFilter, importFilter } from "./api.js";
import { h } from "./dom.js";
import { filterLink } from "./format.js";
import { SettingsForm } from "./settings_form.js";
import { choice, field, nameInput, openDialog } from "./widgets.js";

/** @param {import("./api.js").Settings} [initial] */
export function openCreateDialog(initial) {
  const name = nameInput();
  const settings = new SettingsForm({ initial });
  const submit = async () => {
    const filter = await createFilter(name.value, settings.read());
    location.hash = filterLink(filter.name);
  };
  openDialog({ title: "New filter", action: "Create", submit }, field("Name", name), settings.element);
}

/** @param {string} like */
export function openLikeDialog(like) {
  const name = nameInput();
  const submit = async () => {
    location.hash = filterLink((await createFilter(name.value, { like })).name);
  };
  openDialog(
    { title: "New filter like this", action: "Create", submit },
    field("Name", name, "It starts empty, with this filter's settings and seed"),
  );
}

export function openImportDialog() {
  const name = nameInput();
  const file = h("input", { type: "file", required: true });
  const format = choice(["bloomery", "guava"]);
  const submit = async () => {
    const [chosen] = file.files ?? [];
    const filter = await importFilter(name.value, format.value, chosen);
    location.hash = filterLink(filter.name) + (filter.aged_seconds ? `&aged=${filter.aged_seconds}` : "");
  };
  openDialog(
    { title: "Import a filter", action: "Import", submit },
    field("Name", name),
    field("File", file),
    field("Format", format, "An export, or what Guava's BloomFilter.writeTo wrote"),
  );
}
