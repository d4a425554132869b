// Shows the page that the address names, such as #filter?name=users.

import { clusterPage } from "./cluster_page.js";
import { fill, h } from "./dom.js";
import { filterPage } from "./filter_page.js";
import { filtersPage } from "./filters_page.js";
import { signInPage } from "./sign_in_page.js";
import { sizingPage } from "./sizing_page.js";
import { templatesPage } from "./templates_page.js";
import { currentToken, forgetToken, tokenEvents } from "./token.js";
import { tokensPage } from "./tokens_page.js";

/** @typedef {(query: URLSearchParams, closed: AbortSignal) => Node[]} Page */

/** @type {{hash: string, tab: string, draw: Page}[]} */
const pages = [
  { hash: "#filters", tab: "#filters", draw: filtersPage },
  { hash: "#filter", tab: "#filters", draw: filterPage },
  { hash: "#templates", tab: "#templates", draw: templatesPage },
  { hash: "#tokens", tab: "#tokens", draw: tokensPage },
  { hash: "#cluster", tab: "#cluster", draw: clusterPage },
  { hash: "#sizing", tab: "#sizing", draw: sizingPage },
];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const signOut = h("button", { hidden: true, onclick: askForToken }, "Sign out");
let open = new AbortController();

/** @param {(closed: AbortSignal) => Node[]} draw */
function replacePage(draw) {
  open.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  open = new AbortController();
  signOut.hidden = !currentToken();
  fill(main, ...draw(open.signal));
}

function showPage() {
  const [hash, ...query] = location.hash.split("?");
  const page = pages.find((one) => one.hash === hash) ?? pages[0];
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === page.tab ? "page" : null;
  }
  replacePage((closed) => page.draw(new URLSearchParams(query.join("?")), closed));
}

function turnPage() {
  showPage();
  main.querySelector("h1")?.focus();
}

function askForToken() {
  forgetToken();
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
  replacePage(() => signInPage(turnPage));
  main.querySelector("input")?.focus();
}

document.querySelector("header")?.append(signOut);
tokenEvents.addEventListener("needed", askForToken);
addEventListener("hashchange", turnPage);
showPage();
