// Signing in through a real OpenID provider, in the console and on the command line.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, before, describe, it } from "node:test";
import { promisify } from "node:util";
import { inspect } from "./inspect.js";
import { logIn, startProvider } from "./provider.js";
import { eventually, openPage, RECON, startBrowser, startNode } from "./stage.js";

const RULES = `reconciliations:
  shop:
    within: 1s
    shards: 2
    sources:
      orders: {subject: shop.orders, key: id}
      payments: {subject: shop.payments, key: id}
`;

describe("signing in", () => {
  const faults = [];
  const config = mkdtempSync(join(tmpdir(), "recon-login-"));
  let browser, provider, node, page, firstToken;

  const open = (place) => openPage(browser, node.url + place, faults, provider.issuer);
  const sees = (text) => page.getByText(text).first().waitFor();
  const button = (name) => page.getByRole("button", { name, exact: true });
  const state = (key) => JSON.parse(node.run(["explain", "shop", key, "--json"])).state;
  // Not in step, since the provider runs in this process.
  const recon = (...args) =>
    promisify(execFile)(RECON, args, { env: { XDG_CONFIG_HOME: config }, timeout: 120000 });

  before(async () => {
    provider = await startProvider({ ana: ["finance"], ben: ["finance"] });
    node = await startNode(RULES, {
      access: {
        openid: { issuer: provider.issuer, client_id: "recon" },
        grants: [{ groups: "finance", roles: "act" }],
      },
    });
    provider.admit(node.url);
    node.send("orders", [{ id: "A-1" }, { id: "A-2" }]);
    browser = await startBrowser();
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await node?.stop();
    provider?.stop();
    rmSync(config, { recursive: true });
  });

  it("says why the provider refused", async () => {
    page = await open("#/shop/key?key=A-1");
    await button("Sign in").waitFor();
    await inspect(page, "sign-in");
    await button("Sign in").click();
    await button("Refuse").click();
    await sees("The provider did not sign you in: the person refused");
  });

  it("takes no code that this tab has not asked for", async () => {
    const other = await open("");
    await other.getByRole("button", { name: "Sign in" }).click();
    await other.getByLabel("Account").waitFor();
    await other.goto(`${node.url}?code=another&state=another`);
    await other.getByText("That sign-in was not begun in this tab").waitFor();
    assert.equal(other.url(), node.url);
    await other.close();
  });

  it("comes back to the page that was asked for, with no code in the address", async () => {
    await button("Sign in").click();
    const granted = page.waitForRequest((request) => request.headers().authorization);
    await logIn(page, "ana");
    firstToken = (await granted).headers().authorization;
    await sees("Waits for payments");
    assert.equal(page.url(), `${node.url}#/shop/key?key=A-1`);
    await page.getByRole("banner").getByText("ana@example.com").waitFor();
  });

  it("signs a command in on a device, runs it under that name, and renews it", async () => {
    const login = recon("login", node.url);
    let said = "";
    login.child.stderr.on("data", (part) => (said += part));
    const url = await eventually(() => /Open (\S+) and confirm/.exec(said)[1]);
    const device = await openPage(browser, url, faults);
    await device.getByRole("button", { name: "Confirm" }).click();
    await logIn(device, "ben");
    assert.match((await login).stdout, /Signed in to .* as ben@example.com/);

    const saved = () => JSON.parse(readFileSync(join(config, "recon/login.json"), "utf8"));
    const first = saved();
    await recon("comment", "shop", "A-2", "--text", "asked the bank");
    await eventually(async () => {
      await recon("explain", "shop", "A-2");
      assert.ok(Date.parse(saved().expires) > Date.parse(first.expires));
    });
    await recon("resolve", "shop", "A-2", "--reason", "cancelled", "--yes");
    const { by, proved, comments } = state("A-2");
    assert.deepEqual([by, proved, comments[0].by], ["ben@example.com", true, "ben@example.com"]);
  });

  it("goes on working once the first token has expired", async () => {
    await eventually(async () => {
      const headers = { authorization: firstToken };
      const session = await (await fetch(`${node.url}api/v1/session`, { headers })).json();
      assert.match(session.refusal, /expired/);
    });
    await button("Resolve").click();
    await page.getByLabel("Reason").fill("cancelled");
    await page.keyboard.press("Enter");
    await sees("by ana@example.com: cancelled");
    assert.equal(state("A-1").proved, true);
  });

  it("signs out, lets another in, and tells one who has no role", async () => {
    await button("Sign out").click();
    await button("Sign in").waitFor();
    await page.reload();
    await button("Sign in").click();
    await logIn(page, "eve");
    await sees("eve@example.com has no role that may read");
    await inspect(page, "no-role");
  });
});
