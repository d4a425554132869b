import { ApiError, sendKeys } from "./api.js";
import { fill, h } from "./dom.js";
import { filterTypes, layoutOf, operations } from "./filter_types.js";
import { counted, whole } from "./format.js";
import { badge, card, field, form, Problem } from "./widgets.js";

/** @import { Answers } from "./api.js" */

const mostListed = 200;

/**
 * @param {() => import("./api.js").Summary} shown the filter, as it was last seen
 * @param {() => void} sent called when the filter may have changed
 */
export function keysCard(shown, sent) {
  const filter = shown();
  const routes = filterTypes[filter.type].operations;
  const { caution } = layoutOf(filter);
  const problem = new Problem();
  const text = h("textarea", { rows: 5, required: true, spellcheck: "false", autocapitalize: "off" });
  const encoding = h(
    "select",
    { "aria-label": "Encoding" },
    h("option", { value: "" }, "text"),
    h("option", {}, "hex"),
    h("option", {}, "base64"),
  );
  const tally = h("p", { role: "status", class: "tally" });
  const list = h("ul", { class: "answers", "aria-label": "Answers", tabindex: 0 });

  /** @param {string} route @param {string[]} keys @param {Answers} answers @param {string} [errorCode] */
  function show(route, keys, answers, errorCode) {
    const { yes } = operations[route];
    // Until its first build is committed, a filter calls no key new.
    const no = route === "add" && shown().filling ? ["stored, new or not", "plain"] : operations[route].no;
    const unsettled = errorCode === "filter_full" ? ["refused", "bad"] : ["unknown, send it again", "warn"];
    const verdicts = answers.map((answer) => (answer === null ? unsettled : answer ? yes : no));
    const counts = [yes, no, unsettled].flatMap((verdict) => {
      const count = verdicts.filter((one) => one === verdict).length;
      return count > 0 ? [`${whole(count)} ${verdict[0]}`] : [];
    });
    fill(
      tally,
      `${counted(keys.length, "key")}: ${counts.join(", ")}.`,
      keys.length > mostListed && ` The first ${mostListed} are listed.`,
    );
    fill(
      list,
      ...verdicts.slice(0, mostListed).map(([words, tone], index) => {
        const answer = answers[index];
        const verdict = typeof answer === "number" ? counted(answer, "time") : words;
        return h("li", {}, h("code", { class: "literal" }, keys[index]), badge(verdict, tone));
      }),
    );
  }

  /** @param {string} route */
  async function submit(route) {
    fill(tally);
    fill(list);
    const keys = text.value
      .replace(/^\uFEFF/, "")
      .split("\n")
      .filter((line) => line !== "");
    if (keys.length === 0) throw new Error("Type at least one key.");
    const answersIn = operations[route].field;
    try {
      const reply = await sendKeys(filter, route, keys, encoding.value ? { encoding: encoding.value } : {});
      show(route, keys, reply[answersIn]);
    } catch (error) {
      if (error instanceof ApiError && Array.isArray(error.body[answersIn])) {
        show(route, keys, error.body[answersIn], error.code);
      }
      throw error;
    } finally {
      sent();
    }
  }

  const buttons = routes.map((route, index) =>
    h("button", { value: route, class: index === 0 && "primary" }, operations[route].label),
  );
  return card(
    "Try keys",
    form(
      problem,
      submit,
      field("Keys", text, "One on each line. Spaces and letter case count; empty lines are skipped."),
      h("div", { class: "actions" }, ...buttons, encoding),
      caution && h("small", {}, caution),
    ),
    problem.element,
    tally,
    list,
  );
}
