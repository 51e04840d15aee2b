// Working on a page while it refreshes. The cases share a node, and each has keys of its own.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, afterEach, before, describe, it } from "node:test";
import { inspect } from "./inspect.js";
import { eventually, openPage, startBrowser, startNode } from "./stage.js";

const rules = (version = 1, required = "amount") => `reconciliations:
  shop:
    version: ${version}
    within: 1s
    shards: 4
    sources:
      orders:
        subject: shop.orders
        key: [id, line]
        json_schema: {required: [${required}]}
        fields: {amount: amount, currency: currency}
      payments:
        subject: shop.payments
        key: [id, line]
        expect: latest
        deleted: {op: d}
        fields: {amount: amount, currency: currency}
    compare: {amount: {type: decimal}, currency: {type: text}}
`;
const event = (id, currency, more = {}) => ({
  id,
  line: "1",
  amount: "1250.00",
  currency,
  ...more,
});
const events = (currency, length) =>
  Array.from({ length }, (_, index) => event(`${currency}-${index}`, currency));
const keyOf = (id) => JSON.stringify([id, "1"]);
const LONG = { notes: Array.from({ length: 150 }, (_, index) => `note number ${index}`) };

describe("working in the console", () => {
  const faults = [];
  let browser, node, page;

  const visit = (place) => page.goto(`${node.url}#/shop/${place}`);
  const sees = (text) => page.getByText(text).first().waitFor();
  const button = (name) => page.getByRole("button", { name, exact: true });
  const dialog = () => page.getByRole("dialog");
  const scrollTop = (locator) => locator.evaluate((element) => element.scrollTop);
  const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);
  const watch = async (key) => {
    await page.getByLabel("Key", { exact: true }).fill(key);
    await button("Watch").click();
  };

  before(async () => {
    node = await startNode(rules());
    node.send("orders", [
      event("long", "EUR", LONG),
      event("bare", undefined),
      ...events("CHF", 52),
      ...events("SEK", 3),
      ...events("NOK", 30),
    ]);
    browser = await startBrowser();
    page = await openPage(browser, node.url, faults);
    await sees("87 missing");
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await node?.stop();
  });

  it("offers no link for the amounts that no filter finds", async () => {
    const row = page.getByRole("row", { name: "none named" });
    await row.waitFor();
    assert.equal(await row.getByRole("link").count(), 0);
  });

  it("keeps a payload's scrolling, the focus and selected text while the timeline grows", async () => {
    await visit(`key?key=${keyOf("long")}&payloads=true`);
    const payload = page.locator("pre").first();
    await payload.focus();
    await payload.evaluate((element) => {
      element.scrollTop = 120;
      getSelection().setBaseAndExtent(element.firstChild, 2, element.firstChild, 4);
    });
    node.send("payments", [event("long", "EUR", { amount: "1205.00" })]);
    await sees("amount differs");
    // A new row may change the column's width, and the browser then scrolls with the text.
    const moved = Math.abs((await scrollTop(payload)) - 120);
    assert.ok(moved <= 60, `it has moved by ${moved} px`);
    assert.ok(await hasFocus(payload));
    assert.equal(await page.evaluate(() => String(getSelection())), "id");
  });

  it("shows a delete as one", async () => {
    node.send("payments", [event("long", "EUR", { op: "d" })]);
    await page.getByRole("row", { name: "delete payments deleted its record" }).waitFor();
    await sees("only some sources deleted it");
    await inspect(page, "key-deleted");
  });

  it("keeps a row's focus, its tick and the window's place while rows come and go", async () => {
    await visit("breaks?currency=NOK&sort=newest");
    const box = page.getByLabel(`Select ${keyOf("NOK-3")}`);
    await box.check();
    const element = await box.elementHandle();
    node.send("orders", [event("NOK-new", "NOK"), event("NOK-newer", "NOK")]);
    node.send("payments", [event("NOK-20", "NOK")]);
    await sees("31 breaks");
    assert.ok(await element.evaluate((one) => one === document.activeElement && one.checked));
    assert.ok((await scrollTop(page.locator("html"))) > 0);
    await button("Resolve 1 selected").waitFor();
  });

  it("exports by a filter that is only filled in", async () => {
    await visit("breaks");
    await page.getByRole("link", { name: "Next page" }).waitFor();
    await page.getByLabel("Currency").fill("SEK");
    const [file] = await Promise.all([page.waitForEvent("download"), button("Export CSV").click()]);
    assert.equal(
      readFileSync(await file.path(), "utf8")
        .trim()
        .split("\n").length,
      1 + 3,
    );
    await sees("3 breaks");
  });

  it("resolves by such a filter, names it, and opens one dialog for a double click", async () => {
    await visit("breaks");
    await page.getByRole("link", { name: "Next page" }).waitFor();
    await page.getByLabel("Currency").fill("SEK");
    await page.getByLabel("Amount from").fill("1,000");
    await button("Filter and resolve all").dblclick();
    await dialog().getByText("amount from 1000, currency SEK").waitFor();
    await dialog().getByText("Resolve 3 keys").waitFor();
    await inspect(page, "resolve-filter");
    assert.equal(await page.locator("dialog").count(), 1);
  });

  it("offers no Cancel once the request has gone", async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    await page.route("**/resolve", (route) => held.then(() => route.continue()), { times: 1 });
    await page.getByLabel("Your name").fill("on-call");
    await page.getByLabel("Reason").fill("a test run");
    await page.keyboard.press("Enter");
    await sees("past cancelling");
    assert.ok(await button("Cancel").isDisabled());
    await page.keyboard.press("Escape");
    await page.keyboard.press("Escape");
    assert.ok(await dialog().isVisible());
    release();
    await sees("Resolved 3 keys.");
  });

  it("goes to the first page when the last has been emptied", async () => {
    await visit("breaks?currency=CHF");
    await sees("52 breaks");
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: "First page" }).waitFor();
    await page.getByLabel("Select this page").check();
    await button("Resolve 2 selected").click();
    await page.getByLabel("Reason").fill("a test run");
    await page.keyboard.press("Enter");
    await eventually(async () => assert.equal(await page.locator("tbody tr").count(), 50));
    assert.doesNotMatch(page.url(), /after=/);
  });

  it("follows the keys after a malformed one, and lets no others push them out", async () => {
    await visit(`live?key=malformed&key=${keyOf("long")}&status=missing`);
    await sees("Cannot follow malformed");
    await watch("another");
    await sees("Cannot follow another");
    await watch(keyOf("bare"));
    const followed = page.locator("section", { hasText: "Followed keys" });
    await followed.getByText(keyOf("bare")).waitFor();
    node.send("orders", events("DKK", 210));
    const outcomes = page.locator("section", { hasText: "Outcomes, newest first" });
    await eventually(async () => assert.equal(await outcomes.locator("tbody tr").count(), 200));
    assert.deepEqual(await followed.locator(".key").allTextContents(), [
      keyOf("bare"),
      keyOf("long"),
    ]);
  });

  it("loses no click on Live to a line that comes meanwhile", async () => {
    await visit("live?status=mismatched");
    await sees("Nothing yet");
    await sees(/^connected$/);
    node.send("payments", [event("NOK-1", "EUR")]);
    await page.getByRole("link", { name: keyOf("NOK-1") }).hover();
    await page.mouse.down();
    node.send("payments", [event("NOK-2", "EUR")]);
    await sees("1 line held");
    await page.mouse.up();
    await page.getByRole("heading", { name: `${keyOf("NOK-1")} mismatched` }).waitFor();
  });

  it("shows why a redrive failed, not only why the event was first rejected", async () => {
    node.send("orders", [{ id: "unfit", line: "1" }]);
    await visit("rejected");
    await page.getByText("Payload", { exact: true }).click();
    node.apply(rules(2, "buyer"));
    await button("Redrive").click();
    await page.keyboard.press("Enter");
    await page.getByRole("cell", { name: /buyer.*Before the redrive: .*amount/ }).waitFor();
    assert.ok(await page.locator("pre").isVisible());
  });
});
