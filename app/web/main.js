// The frame around the pages.
import { address, place } from "./address.js";
import { access, get, PATIENCE_MS, renewIfDue } from "./api.js";
import { showAudit } from "./audit.js";
import { showBreaks } from "./breaks.js";
import { byId, fill, h } from "./dom.js";
import { typedKey } from "./format.js";
import { stopWatchingHealth, watchHealth } from "./health.js";
import { showKey } from "./key.js";
import { onKey } from "./keyboard.js";
import { showLink } from "./link.js";
import { showLive } from "./live.js";
import { forgetAll } from "./memory.js";
import { finishSignIn, signOut } from "./openid.js";
import { showOverview } from "./overview.js";
import { showParked } from "./parked.js";
import { rolesIn } from "./people.js";
import { showRejected } from "./rejected.js";
import { signIn } from "./sign_in.js";
import { card, empty, failure, plain } from "./widgets.js";

const THEME = "recon-theme";
const RETRY_MS = 2000;
const RENEWAL_CHECK_MS = 10000;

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
let isSignedIn = false;
/** @type {unknown} why the return from the provider failed, until that has been shown */
let signInFault = null;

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
      h(
        "a",
        { "data-id": id, href: address(name, id), "aria-current": id === page && "page" },
        title,
      ),
    ),
  );
  const chooser = /** @type {HTMLSelectElement} */ (byId("reconciliation"));
  fill(
    chooser,
    names.map((one) => h("option", {}, one)),
  );
  chooser.value = name;
  chooser.hidden = byId("find").hidden = pages.length === 0;
}

/** @param {Api.Session} session @returns {void} */
function drawAccount({ name, needs_token, may_read }) {
  const onclick = () => {
    signOut();
    route();
  };
  byId("account").hidden = !name && !(needs_token && may_read);
  fill(
    byId("account"),
    name && h("span", { title: name }, plain(name, "")),
    h("button", { class: "quiet", type: "button", onclick }, name ? "Sign out" : "Change token"),
  );
}

/** @param {HTMLElement} root @param {AbortSignal} signal @returns {Promise<void>} */
async function openPage(root, signal) {
  /** @type {Api.Session} */
  const session = await get("session", {}, PATIENCE_MS.status);
  /** @type {Api.Status | null} */
  const status = session.may_read ? await get("status") : null;
  if (signal.aborted) return;
  isSignedIn = status !== null;
  if (status) watchHealth(session.node, status);
  else {
    stopWatchingHealth();
    forgetAll();
  }
  const { name, page, params } = place();
  const names = Object.keys(status?.reconciliations ?? {});
  const chosen = PAGES.get(page);
  fill(byId("node"), `recon ${session.version}`, session.node && [" on ", plain(session.node)]);
  drawAccount(session);
  const fault = signInFault;
  signInFault = null;
  drawHeader(names, name, page, Boolean(status?.reconciliations[name]?.links));
  document.title = [params.get("key"), chosen?.title, name, "recon"].filter(Boolean).join(" · ");

  if (session.problem) root.append(failure(session.problem));
  else if (!status) root.append(signIn(session, fault, route));
  else if (names.length === 0)
    throw new Error("No reconciliation is running yet. This page waits for one.");
  else if (name === "") location.replace(address(names[0], "overview"));
  else if (chosen && names.includes(name))
    await chosen.show({
      root,
      name,
      page,
      params,
      signal,
      person: session.name,
      roles: rolesIn(session, name),
    });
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
  try {
    await openPage(root, signal);
  } catch (error) {
    root.replaceChildren(failure(error));
    setTimeout(() => signal.aborted || route(), RETRY_MS);
  }
  if (signal.aborted) return;
  byId("page").replaceChildren(root);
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
access.addEventListener("unauthorized", () => {
  if (!isSignedIn) return;
  isSignedIn = false;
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
// A hidden tab makes no calls, but its live connection needs a good token.
setInterval(renewIfDue, RENEWAL_CHECK_MS);
finishSignIn()
  .catch((error) => (signInFault = error))
  .then(route);
