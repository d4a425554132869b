import { ApiError, tryToken } from "./api.js";
import { h } from "./dom.js";
import { keepToken } from "./token.js";
import { field, form, heading, Problem } from "./widgets.js";

/** @param {() => void} signedIn */
export function signInPage(signedIn) {
  const problem = new Problem();
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });

  async function submit() {
    const token = input.value.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("A token has only ASCII letters, digits and punctuation.");
    await tryToken(token).catch((error) => {
      const code = error instanceof ApiError && error.code;
      // A token that may do little is a token too.
      if (code === "forbidden") return;
      throw code === "unauthorized" ? new Error("The server does not know this token.") : error;
    });
    keepToken(token);
    signedIn();
  }

  return [
    h(
      "div",
      { class: "card sign-in" },
      heading("Sign in"),
      form(
        problem,
        submit,
        h(
          "p",
          {},
          "This server needs a token. With a read-only one you can look and check keys, but change nothing.",
        ),
        // A password manager files the token under this name.
        h("input", { hidden: true, autocomplete: "username", value: "bloomery" }),
        field("Token", input, "It is kept until you close this tab."),
        problem.element,
        h("button", { class: "primary" }, "Sign in"),
      ),
    ),
  ];
}
