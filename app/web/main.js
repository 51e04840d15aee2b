// The frame around the pages. An address is #/RECONCILIATION/PAGE?PARAMETERS.
import { address, get, setToken, token } from "./api.js";
import { showAudit } from "./audit.js";
import { showBreaks } from "./breaks.js";
import { byId, fill, h } from "./dom.js";
import { typedKey } from "./format.js";
import { showKey } from "./key.js";
import { onKey } from "./keyboard.js";
import { showLink } from "./link.js";
import { showLive } from "./live.js";
import { showOverview } from "./overview.js";
import { showParked } from "./parked.js";
import { showRejected } from "./rejected.js";
import { card, empty, failure, field, form, notice, plain } from "./widgets.js";

const THEME = "recon-theme";
const RETRY_MS = 2000;

/** @type {Map<string, {title: string, show: (view: View) => unknown}>} */
const PAGES = new Map([
  ["overview", { title: "Overview", show: showOverview }],
  ["breaks", { title: "Breaks", show: showBreaks }],
  ["link", { title: "Link", show: showLink }],
  ["rejected", { title: "Rejected", show: showRejected }],
  ["parked", { title: "Parked", show: showParked }],
  ["live", { title: "Live", show: showLive }],
  ["audit", { title: "Audit", show: showAudit }],
  ["key", { title: "Key", show: showKey }],
]);

let leaving = new AbortController();

/** @returns {{name: string, page: string, params: URLSearchParams}} */
function place() {
  const [, name = "", page = "", query = ""] =
    /^#\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { name, page: page || "overview", params: new URLSearchParams(query) };
}

/** @returns {HTMLElement} */
function signIn() {
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  /** @param {Record<string, string>} values */
  const submit = (values) => {
    setToken(values.token);
    return route();
  };
  setTimeout(() => input.focus());
  return h(
    "div",
    { class: "sign-in" },
    card(
      "This node needs a token",
      null,
      form(
        submit,
        "inside stack",
        h(
          "p",
          { class: "dim" },
          "Give the one that recon serve has as ",
          h("code", {}, "--read-token"),
          " to look, or its ",
          h("code", {}, "--act-token"),
          " to act as well.",
        ),
        token() !== "" && notice("bad", "That token was not accepted."),
        field("Token", input),
        h("button", { class: "primary" }, "Continue"),
      ),
    ),
  );
}

/**
 * @param {string[]} names none while there is no page to show @param {string} name
 * @param {string} page @param {boolean} pairs @returns {void}
 */
function drawHeader(names, name, page, pairs) {
  const listed = [...PAGES].filter(([id]) => id !== "key" && (pairs || id !== "link"));
  const pages = names.includes(name) ? listed : [];
  fill(
    byId("pages"),
    pages.map(([id, { title }]) =>
      h("a", { href: address(name, id), "aria-current": id === page && "page" }, title),
    ),
  );
  fill(
    byId("reconciliation"),
    names.map((one) => h("option", { selected: one === name }, one)),
  );
  byId("reconciliation").hidden = byId("find").hidden = pages.length === 0;
}

/** @param {HTMLElement} root @param {AbortSignal} signal @returns {Promise<void>} */
async function openPage(root, signal) {
  /** @type {Api.Session} */
  const session = await get("session");
  /** @type {Api.Status | null} */
  const status = session.may_read ? await get("status") : null;
  if (signal.aborted) return;
  const { name, page, params } = place();
  const names = Object.keys(status?.reconciliations ?? {});
  const chosen = PAGES.get(page);
  fill(byId("node"), `recon ${session.version}`, session.node && [" on ", plain(session.node)]);
  byId("token").hidden = !(session.needs_token && status);
  drawHeader(names, name, page, Boolean(status?.reconciliations[name]?.links));
  document.title = [params.get("key"), chosen?.title, name, "recon"].filter(Boolean).join(" · ");

  if (session.problem) root.append(failure(session.problem));
  else if (!status) root.append(signIn());
  else if (names.length === 0)
    throw new Error("No reconciliation is running yet. This page waits for one.");
  else if (name === "") location.replace(address(names[0], "overview"));
  else if (chosen && names.includes(name))
    await chosen.show({ root, name, params, signal, mayAct: session.may_act });
  else
    root.append(
      card(
        "Not found",
        h("a", { href: "#/" }, "Go to the overview"),
        empty("There is no such page", `This cluster runs ${names.join(", ")}.`),
      ),
    );
}

/** @returns {Promise<void>} */
async function route() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const root = h("div", { class: "stack" });
  document.querySelector("dialog")?.close();
  try {
    await openPage(root, signal);
  } catch (error) {
    fill(root, failure(error));
    setTimeout(() => signal.aborted || route(), RETRY_MS);
  }
  if (signal.aborted) return;
  fill(byId("page"), root);
  if (document.activeElement === document.body) byId("page").focus({ preventScroll: true });
}

/** @param {string | null} chosen @returns {void} */
function applyTheme(chosen) {
  const theme = chosen ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem(THEME, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme(localStorage.getItem(THEME));
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  applyTheme(localStorage.getItem(THEME)),
);
byId("token").addEventListener("click", () => {
  setToken("");
  route();
});
byId("skip").addEventListener("click", () => byId("page").focus());
byId("reconciliation").addEventListener("change", (event) => {
  const { page } = place();
  location.hash = address(
    /** @type {HTMLSelectElement} */ (event.target).value,
    page === "key" ? "overview" : page,
  );
});
byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  const search = /** @type {HTMLFormElement} */ (event.target);
  location.hash = address(place().name, "key", {
    key: typedKey(String(new FormData(search).get("key"))),
  });
  search.reset();
  byId("page").focus();
});
document.addEventListener("keydown", onKey);
window.addEventListener("hashchange", route);
applyTheme(localStorage.getItem(THEME));
route();
