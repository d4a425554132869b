import { changeToken, createToken, listTokens, ownToken, revokeToken } from "./api.js";
import { h, update } from "./dom.js";
import { size } from "./format.js";
import { Refresher } from "./refresher.js";
import { TokenForm } from "./token_form.js";
import { badge, card, field, heading, nameInput, openDialog, Problem, table } from "./widgets.js";

/** @import { Token } from "./api.js" */

/** @param {Token} token */
const rightsOf = ({ can }) => (can.includes("admin") ? "admin" : can.join(", "));

/** @param {Token} token */
const namesOf = ({ prefixes }) =>
  prefixes
    ? h("ul", { class: "given" }, ...prefixes.map((prefix) => h("li", { class: "literal" }, prefix)))
    : "Every name";

/** @param {Token} token */
function usageOf({ used_bytes: used, max_bytes: most }) {
  const text = used === null ? "Not known" : size(used);
  if (most === null) return text;
  return h("span", {}, `${text} of ${size(most)} `, used !== null && used >= most && badge("Full", "bad"));
}

/** @param {string} name @param {string} secret */
function secretCard(name, secret) {
  /** @type {HTMLInputElement} */
  const input = h("input", { readonly: true, value: secret, onfocus: () => input.select() });
  return card(
    "The new token",
    field(
      "Secret",
      input,
      `Copy it now. The server keeps only a hash of “${name}”, and cannot show it again.`,
    ),
  );
}

/** @param {(name: string, secret: string) => void} made */
function openNew(made) {
  const name = nameInput();
  const form = new TokenForm({ can: ["check"], prefixes: null, max_bytes: null });
  const submit = async () => made(name.value, (await createToken(name.value, form.read())).token);
  openDialog(
    { title: "New token", action: "Create", submit },
    field("Name", name, "The audit log shows it"),
    form.element,
  );
}

/** @param {Token} token @param {() => void} changed */
function openEdit(token, changed) {
  const form = new TokenForm(token);
  openDialog(
    {
      title: "Edit this token",
      action: "Save",
      submit: () => changeToken(token.name, form.read()).then(changed),
    },
    h("p", {}, h("strong", { class: "literal" }, token.name), " keeps its secret."),
    form.element,
  );
}

/** @param {Token} token @param {() => void} changed */
function confirmRevoke({ name }, changed) {
  const submit = () => revokeToken(name).finally(changed);
  openDialog(
    { title: "Revoke this token?", action: "Revoke", danger: true, submit },
    h(
      "p",
      {},
      "Within two seconds every request with ",
      h("strong", { class: "literal" }, name),
      " is refused, for good. Its filters stay.",
    ),
  );
}

/** @param {Token} token @param {() => void} changed */
const rowOf = (token, changed) =>
  h(
    "tr",
    {},
    h("th", { scope: "row" }, h("span", { class: "literal" }, token.name), h("small", {}, rightsOf(token))),
    h("td", {}, namesOf(token)),
    h("td", {}, usageOf(token)),
    h(
      "td",
      {},
      h(
        "div",
        { class: "actions" },
        h("button", { onclick: () => openEdit(token, changed) }, "Edit…"),
        h("button", { class: "danger", onclick: () => confirmRevoke(token, changed) }, "Revoke…"),
      ),
    ),
  );

/** @param {Token} own */
function ownCard(own) {
  if (!own.name)
    return h("p", {}, "This server lets anyone in. To give each team its own token, start it with --token.");
  return card(
    "Your token",
    h("p", {}, h("strong", { class: "literal" }, own.name), ` has the rights: ${rightsOf(own)}.`),
    own.prefixes && h("div", {}, "It is for the names that start with:", namesOf(own)),
    own.max_bytes !== null && h("p", {}, "Its filters take ", usageOf(own)),
    !own.can.includes("admin") && h("p", {}, "Only an admin can see and make other tokens."),
  );
}

/** @type {import("./main.js").Page} */
export function tokensPage(_query, closed) {
  const problem = new Problem();
  const [yours, secret] = [h("div"), h("div")];
  const body = h("tbody");
  const list = table(["Token", "Names", "Memory", "Manage"], body);
  const empty = h("p", { class: "empty", role: "status" });
  const all = h("div", { class: "card flush rows templates", hidden: true }, list, empty);
  const changed = () => refresher.now();

  /** @param {string} name @param {string} text */
  function showSecret(name, text) {
    update(secret, secretCard(name, text));
    changed();
  }
  const make = h(
    "button",
    { class: "primary", hidden: true, onclick: () => openNew(showSecret) },
    "New token",
  );

  // The list has the server visit every filter, so it is not refreshed by itself.
  /** @type {Refresher} */
  const refresher = new Refresher({ closed, problem }, async (signal) => {
    const own = await ownToken(signal);
    update(yours, ownCard(own));
    make.hidden = !own.name || !own.can.includes("admin");
    if (make.hidden) return;
    const { tokens } = await listTokens(signal);
    body.replaceChildren(...tokens.map((token) => rowOf(token, changed)));
    all.hidden = false;
    list.hidden = tokens.length === 0;
    update(empty, tokens.length === 0 && "No tokens yet, beside those of the server's flags.");
  });

  return [heading("Tokens", make), problem.element, h("div", { class: "stack" }, secret, yours, all)];
}
