// The cases share a node and go in order, until nothing is left to link.
import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { inspect } from "./inspect.js";
import { eventually, openPage, startBrowser, startNode } from "./stage.js";

const RULES = `reconciliations:
  shop:
    within: 1s
    shards: 4
    scope: [firm]
    sources:
      orders: {subject: shop.orders, id: id, fields: {amount: amount, who: who, firm: firm}}
      payments: {subject: shop.payments, id: id, fields: {amount: amount, who: who, firm: firm}}
    compare: {amount: {type: decimal, allow: [{name: fee, source: payments, short_by: 0.05}]}}
    pair:
      - {name: exact, same: [who, amount]}
      - {name: any-payer, same: [amount], then: suggest}
`;
const MARKUP = "<img src=x onerror=alert(1)>";
const ODD_FIRM = 'b in ["c"]';
const IN_ACME = ' in ["acme"]';
const IN_ODD = ' in ["b in \\u005b\\"c\\"]"]';
const record = (id, amount, who, firm = "acme") => ({ id, amount, who, firm });

describe("linking in the console", () => {
  const faults = [];
  let browser, node, page;

  const visit = (place) => page.goto(`${node.url}#/shop/${place}`);
  const sees = (text) => page.getByText(text).first().waitFor();
  const state = (key) => JSON.parse(node.run(["explain", "shop", key, "--json"])).state;
  const difference = (text) =>
    page.getByRole("status", { name: "Difference" }).getByText(text).waitFor();
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const search = async (text) => {
    await page.getByLabel("Key or value").fill(text);
    await press("Enter");
  };
  const confirm = async (typed) => {
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type(typed);
    await press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  };

  before(async () => {
    node = await startNode(RULES);
    node.send("orders", [
      record("1", "10.00", "ana"),
      record("2", "20.00", MARKUP),
      record("3", "0.10", "trio"),
      record("4", "0.20", "trio"),
      record("5", "5.00", "eve"),
      record("3", "7.00", "flo", ODD_FIRM),
    ]);
    node.send("payments", [
      record("a", "10.00", "bo"),
      record("b", "20.00", "cy"),
      record("c", "0.25", "gil"),
      record("d", "5.00", "eve"),
    ]);
    browser = await startBrowser();
    page = await openPage(browser, node.url, faults);
    await sees("8 missing");
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await node?.stop();
  });

  it("accepts one suggestion and dismisses another by keyboard", async () => {
    await page.getByRole("link", { name: "Link", exact: true }).click();
    for (const text of ["2 suggestions", "orders: 5 open", "payments: 3 open", "the same amount"])
      await sees(text);
    await sees(MARKUP);
    await inspect(page, "link");
    await press("j", "a");
    await confirm("on-call");
    await sees("Linked 2 keys: matched.");
    assert.equal(state("orders:1").link.by, "on-call");

    await sees(/^1 suggestion$/);
    await press("j", "d");
    await confirm("<b>another</b>");
    await page.getByText(/^1 suggestion$/).waitFor({ state: "detached" });
    await visit("key?key=payments:b");
    await sees("with orders:2, by on-call (typed): <b>another</b>");
  });

  it("keeps an exact difference through searches, and links the selection", async () => {
    await visit("link?text=TRIO");
    await sees("orders: 2 open");
    await press("j", "x", "j", "x");
    await difference("orders 0.30 − payments 0 = 0.30");
    await search("flo");
    await sees("orders: 1 open");
    await press("j", "x");
    await difference("different scopes");
    await press("x");
    await search("0.25");
    await sees("payments: 1 open");
    await press("j", "x");
    await difference("orders 0.30 − payments 0.25 = 0.05");
    await inspect(page, "link-selected");
    await press("l");
    await confirm("less the fee");
    await sees("Linked 3 keys: matched.");
    await difference("Select records of both sources.");
    assert.equal(state(`orders:3${IN_ACME}`).status, "matched");
    assert.equal(state(`orders:3${IN_ODD}`).status, "missing");

    await visit("key?key=payments:c");
    await sees("Allowed: fee of 0.05 in amount");
    await inspect(page, "key-linked");
    await page.getByRole("link", { name: "orders:3" }).click();
    await page.getByRole("heading", { name: `orders:3${IN_ACME} matched` }).waitFor();
  });

  it("says which pass made a link, counts them, and undoes one", async () => {
    await visit("overview");
    await page.getByRole("row", { name: "manual 2" }).waitFor();
    await page.getByRole("row", { name: "exact 1" }).waitFor();
    await visit("key?key=orders:5");
    await sees("by pass exact: the same who, amount");
    await page.getByRole("button", { name: "Unlink" }).click();
    await confirm("");
    await sees("from payments:d, by on-call (typed): unlinked by hand");
  });

  it("opens and resolves a break whose name is in another scope too", async () => {
    await visit("link");
    await page.getByRole("link", { name: ODD_FIRM }).click();
    await sees("payments: 0 open");
    await visit("breaks");
    await page.getByRole("link", { name: `orders:3${IN_ODD}` }).click();
    await sees("flo");
    await page.getByRole("link", { name: "Watch live" }).click();
    await sees("nothing from payments");
    await visit("breaks");
    await page.getByLabel(`Select orders:3${IN_ODD}`).check();
    await press("r");
    await confirm("cancelled");
    await eventually(() => assert.equal(state(`orders:3${IN_ODD}`).status, "resolved"));
  });
});
