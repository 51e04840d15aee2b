// Three people at work, each signed in through a real provider. The cases go in order.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, before, describe, it } from "node:test";
import { inspect } from "./inspect.js";
import { logIn, startProvider } from "./provider.js";
import { eventually, openPage, startBrowser, startNode } from "./stage.js";

const rules = (hook, tolerance = 0) => `reconciliations:
  shop:
    within: 1s
    shards: 2
    approval: {above: 1000}
    codes: [write-off, bank-fee]
    worth: {amount: amount, date: day}
    sources:
      orders: {subject: shop.orders, key: id, fields: {amount: amount, currency: currency, day: day}}
      payments: {subject: shop.payments, key: id, fields: {amount: amount, currency: currency, day: day}}
    compare: {amount: {type: decimal, tolerance: ${tolerance}}, currency: text}
    notify: {name: desk, statuses: [missing], webhook: "http://127.0.0.1:${hook.address().port}/"}
  books:
    within: 1s
    shards: 2
    approval: {above: 1000}
    sources:
      invoices: {subject: books.invoices, id: id, fields: {amount: amount, text: id}}
      bank: {subject: books.bank, id: id, fields: {amount: amount, text: id}}
    compare: {amount: decimal}
    pair: [{name: by-text, same: [text]}]
`;
const GRANTS = [
  { people: "ana@example.com", roles: ["act", "approve"] },
  { people: "ben@example.com", roles: "approve" },
  { people: "cy@example.com", roles: "read" },
  { people: "cy@example.com", roles: "act", reconciliations: ["books"] },
];
const event = (id, amount) => ({ id, amount, currency: "EUR", day: "2026-03-14" });

describe("a team in the console", () => {
  const faults = [];
  const hook = createServer((_, response) => response.writeHead(503).end());
  let browser, provider, node, ana, ben, cy;

  const signedIn = async (account) => {
    const page = await openPage(browser, node.url, faults, provider.issuer);
    await button(page, "Sign in").click();
    await logIn(page, account);
    await page.getByRole("heading", { name: "Overview" }).waitFor();
    return page;
  };
  // The earlier page stays until the next is ready, and may have the same buttons.
  const visit = async (page, place, name = "shop") => {
    const url = `${node.url}#/${name}/${place}`;
    if (page.url() === url) return;
    const earlier = await page.locator("main > div").elementHandle();
    await page.goto(url);
    await earlier.waitForElementState("hidden");
  };
  const sees = (where, text) => where.getByText(text).first().waitFor();
  const button = (where, name) => where.getByRole("button", { name, exact: true });
  const dialog = (page) => page.getByRole("dialog");
  const confirm = async (page, verb, answer) => {
    await button(dialog(page), verb).click();
    await sees(page, answer);
  };
  const offered = (page) => page.getByRole("main").locator("button").allTextContents();
  const listed = (page, keys) =>
    eventually(async () =>
      assert.deepEqual(await page.locator("tbody a .key").allTextContents(), keys),
    );
  const state = (key, name = "shop") =>
    JSON.parse(node.run(["explain", name, key, "--json"])).state;
  const version = () => JSON.parse(node.run(["status", "--json"])).reconciliations.shop.version;
  const propose = async (key, reason) => {
    await visit(ana, `key?key=${key}`);
    await button(ana, "Resolve").click();
    await ana.getByLabel("Code").selectOption("write-off");
    await ana.getByLabel("Reason").fill(reason);
  };
  const waitsStraightThroughNats = (act) => assert.throws(act, { status: 1 });

  before(async () => {
    await once(hook.listen(0, "127.0.0.1"), "listening");
    provider = await startProvider({});
    const access = { openid: { issuer: provider.issuer, client_id: "recon" }, grants: GRANTS };
    node = await startNode(rules(hook), { access });
    provider.admit(node.url);
    node.send("orders", [
      event("A-1", "5000.00"),
      event("A-2", "2000.00"),
      event("A-3", "40.00"),
      event("A-4", "9000.02"),
    ]);
    node.send("payments", [event("A-4", "9000.00")]);
    node.run(["send", "books", "invoices", "-"], JSON.stringify(event("I-1", "1500.00")));
    node.run(["send", "books", "bank", "-"], JSON.stringify(event("B-1", "1500.00")));
    browser = await startBrowser();
    ana = await signedIn("ana");
    ben = await signedIn("ben");
    cy = await signedIn("cy");
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await node?.stop();
    provider?.stop();
    hook.close();
  });

  it("offers what each one's roles allow in that reconciliation", async () => {
    for (const [page, name, key, buttons] of [
      [ana, "shop", "A-1", ["Assign", "Comment", "Resolve"]],
      [ben, "shop", "A-1", ["Comment"]],
      [cy, "shop", "A-1", []],
      [cy, "books", "bank:B-1", ["Assign", "Comment", "Resolve"]],
    ]) {
      await visit(page, `key?key=${key}`, name);
      await page.getByRole("heading", { name: `${key} missing` }).waitFor();
      assert.deepEqual(await offered(page), [...buttons, "Show payloads"]);
    }
  });

  it("sorts and filters by what is at risk", async () => {
    await visit(ana, "breaks");
    await ana.getByLabel("First").selectOption({ label: "largest" });
    await button(ana, "Filter").click();
    await listed(ana, ["A-1", "A-2", "A-3", "A-4"]);
    await ana.getByLabel("At risk to").fill("0.05");
    await button(ana, "Filter").click();
    await listed(ana, ["A-4"]);
  });

  it("assigns a filter and ticked rows, comments, and finds one's own", async () => {
    await button(ana, "Assign all").click();
    await sees(dialog(ana), "at risk to 0.05");
    await ana.getByLabel("To a name").fill("ben@example.com");
    await inspect(ana, "assign");
    await confirm(ana, "Assign", "Assigned 1 key.");
    await visit(ana, "breaks?sort=at_risk");
    for (const key of ["A-1", "A-2"]) await ana.getByLabel(`Select ${key}`).check();
    await button(ana, "Assign 2 selected").click();
    await confirm(ana, "Assign", "Assigned 2 keys.");
    await button(ana, "Comment on 2 selected").click();
    await ana.getByLabel("Your comment").fill("<b>asked</b> the customer");
    await confirm(ana, "Comment", "Commented on 2 keys.");
    await ana.getByRole("row", { name: /A-2 .* ana@example.com/ }).waitFor();
    assert.equal(state("A-2").comments[0].text, "<b>asked</b> the customer");

    await visit(ben, "breaks");
    await ben.getByRole("link", { name: "Mine" }).click();
    await listed(ben, ["A-4"]);
  });

  it("takes a write-off from its proposal to another's approval", async () => {
    await propose("A-1", "the customer is bankrupt");
    assert.equal(await ana.getByLabel("Your name").count(), 0);
    await inspect(ana, "write-off");
    await confirm(ana, "Resolve", "Waiting for a second person to approve: 1 key.");
    await sees(ana, "Waiting for another person's approval");
    assert.deepEqual(await offered(ana), ["Assign", "Comment", "Decline", "Show payloads"]);
    assert.equal(state("A-1").status, "missing");
    await visit(ana, "breaks?sort=at_risk");
    await ana.getByLabel("Select this page").check();
    await inspect(ana, "breaks-team");

    await ben.getByRole("link", { name: "Waiting for my approval" }).click();
    await listed(ben, ["A-1"]);
    await sees(ben, "ana@example.com asks to resolve it as write-off: the customer is bankrupt");
    await ben.getByLabel("Select A-1").check();
    await button(ben, "Approve 1 selected").click();
    for (const text of ["5,000.00 EUR", "the customer is bankrupt"]) await sees(dialog(ben), text);
    await inspect(ben, "approve");
    await confirm(ben, "Approve", "Approved 1 key.");
    const { status, by, proved, code, approved_by } = state("A-1");
    assert.deepEqual(
      [status, by, proved, code, approved_by],
      ["resolved", "ana@example.com", true, "write-off", "ben@example.com"],
    );
  });

  it("reopens it, and has every step in the timeline", async () => {
    await visit(ana, "key?key=A-1");
    await sees(ana, "by ana@example.com, as write-off, approved by ben@example.com: the customer");
    await button(ana, "Reopen").click();
    await ana.getByLabel("Reason").fill("the receiver will pay");
    await confirm(ana, "Reopen", "Reopened 1 key.");
    for (const name of [
      "assigned to ana@example.com, by ana@example.com",
      "commented by ana@example.com: <b>asked</b> the customer",
      "proposed a resolution, by ana@example.com, as write-off",
      "approved a resolution, by ben@example.com",
      "reopened by ana@example.com: the receiver will pay",
    ])
      await ana
        .getByRole("row")
        .filter({ hasText: name.replace(" ", "") })
        .waitFor();
    await inspect(ana, "key-reopened");
  });

  it("approves no request but the one that was shown, and declines its successor", async () => {
    await propose("A-2", "lost in the post");
    await confirm(ana, "Resolve", "Waiting for another person's approval");
    await visit(ben, "key?key=A-2");
    await button(ben, "Approve").waitFor();
    await inspect(ben, "key-request");
    await button(ben, "Approve").click();
    await sees(dialog(ben), "lost in the post");
    const another = ["--by", "the CFO", "--code", "bank-fee", "--reason", "a fee", "--yes"];
    waitsStraightThroughNats(() => node.run(["resolve", "shop", "A-2", ...another]));
    await confirm(ben, "Approve", "1 key changed meanwhile: A-2");
    await button(ben, "Close").click();
    await sees(ben, "the CFO (typed) asks to resolve it");
    await sees(ben, /^voided$/);

    await button(ben, "Decline").click();
    await ben.getByLabel("Reason").fill("no fee is that large");
    await confirm(ben, "Decline", "Declined 1 key.");
    await sees(ben, "by ben@example.com: no fee is that large");
    const { status, proposal } = state("A-2");
    assert.deepEqual([status, proposal], ["missing", undefined]);
  });

  it("has a large link approved", async () => {
    await visit(cy, "link", "books");
    for (const key of ["invoices:I-1", "bank:B-1"]) await cy.getByLabel(`Select ${key}`).check();
    await button(cy, "Link selected").click();
    await confirm(cy, "Link", "The link waits for a second person to approve.");
    await sees(cy, "needs approval");
    await visit(ben, "key?key=bank:B-1", "books");
    await ben.getByRole("link", { name: "invoices:I-1" }).waitFor();
    await button(ben, "Approve").click();
    await sees(
      dialog(ben),
      /cy@example.com asks to link (invoices:I-1, bank:B-1|bank:B-1, invoices:I-1)/,
    );
    await confirm(ben, "Approve", "by cy@example.com, approved by ben@example.com");
    assert.equal(state("invoices:I-1", "books").status, "matched");
  });

  it("drops a target's backlog", async () => {
    await visit(ana, "overview");
    await button(ana, "Drop backlog").click();
    await sees(dialog(ana), "desk (webhook)");
    await inspect(ana, "drop");
    await confirm(ana, "Drop", "Dropped the backlog of desk.");
    await ana.getByRole("row", { name: "desk webhook 0" }).waitFor();
  });

  it("declines one change of the rule, and takes two people to approve another", async () => {
    waitsStraightThroughNats(() => node.apply(rules(hook, 9000)));
    await visit(ben, "overview");
    await button(ben, "Decline").click();
    await sees(dialog(ben), "9000");
    await confirm(ben, "Decline", "Declined version 2.");
    await button(ben, "Decline").waitFor({ state: "detached" });

    waitsStraightThroughNats(() => node.apply(rules(hook, 0.05)));
    await sees(ana, "0.05");
    await inspect(ana, "overview-team");
    await button(ana, "Approve").click();
    await sees(dialog(ana), "1 of 4 verdicts would change");
    await inspect(ana, "approve-rule");
    await confirm(ana, "Approve", "it is yours now, and waits for another");
    await button(ana, "Approve").waitFor({ state: "detached" });
    await sees(ben.getByRole("main"), "ana@example.com");
    await button(ben, "Approve").click();
    await confirm(ben, "Approve", "Version 2 is");
    await eventually(() => assert.equal(version(), 2));
  });

  it("saves a month by booking date, also as a workbook, and verifies with its closing", async () => {
    const save = async (format) => {
      await cy.getByLabel("Format").selectOption(format);
      const [file] = await Promise.all([
        cy.waitForEvent("download"),
        button(cy, "Download").click(),
      ]);
      await sees(cy, `Saved as ${file.suggestedFilename()}`);
      return readFileSync(await file.path());
    };
    await visit(cy, "audit");
    await cy.getByLabel("Month").fill("2026-03");
    await cy.getByLabel("Go by").selectOption({ label: "booking date" });
    assert.deepEqual(await offered(cy), ["Verify", "Download"]);
    assert.equal((await save("xlsx")).toString("latin1", 0, 2), "PK");
    const report = JSON.parse(await save("json"));
    assert.equal(report.money.by, "booking_date");
    assert.equal(report.money.balances[0].new.amount, "16040.02");
    await inspect(cy, "audit-month");

    const unknown = { ...report, closing: { number: 1, link: "0".repeat(64) } };
    await cy.getByLabel("An earlier JSON report").setInputFiles({
      name: "march.json",
      mimeType: "application/json",
      buffer: Buffer.from(JSON.stringify(unknown)),
    });
    await button(cy, "Verify").click();
    await cy.getByRole("row", { name: /rewritten.*closing/ }).waitFor();
  });
});
