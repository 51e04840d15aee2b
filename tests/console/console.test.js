// The cases share a node and go in order, from an empty shop to a busy one.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, afterEach, before, describe, it } from "node:test";
import { inspect } from "./inspect.js";
import { eventually, openPage, startBrowser, startNode } from "./stage.js";

const AWKWARD_KEYS = [
  "<script>alert(1)</script>",
  '"><img src=x onerror=alert(1)>',
  "=1+1",
  "a.b *>",
  "../x",
  "two\nlines",
  "订单一",
  "a&b=%41+#?",
];

const rules = (more = "") => `reconciliations:
  shop:
    within: 2s
    shards: 8
    sources:
      orders: {subject: shop.orders, key: id, fields: {amount: amount, currency: currency}}
      payments: {subject: shop.payments, key: id, fields: {amount: amount, currency: currency}}
    compare: {amount: {type: decimal}, currency: {type: text}}
    actions: [{name: page, after: 1h}]
    ${more}
`;
const event = (id, amount = "10.00", currency = "EUR") => ({ id, amount, currency });

describe("the console", () => {
  const faults = [];
  let accepts = false;
  const hook = createServer((request, response) => response.writeHead(accepts ? 200 : 403).end());
  let browser, node, page;

  const visit = (place) => page.goto(`${node.url}#/shop/${place}`);
  const sees = (text) => page.getByText(text).first().waitFor();
  const isAskedAbout = (text) => page.getByRole("dialog").getByText(text).waitFor();
  const button = (name) => page.getByRole("button", { name, exact: true });
  const listed = (keys) =>
    eventually(async () =>
      assert.deepEqual(
        (await page.locator("tbody .key").allTextContents()).sort(),
        [...keys].sort(),
      ),
    );
  const explain = (key) => JSON.parse(node.run(["explain", "shop", key, "--json"]));

  before(async () => {
    await once(hook.listen(0, "127.0.0.1"), "listening");
    node = await startNode(
      rules(
        `notify: {name: chat, statuses: [conflict], webhook: "http://127.0.0.1:${hook.address().port}/"}`,
      ),
    );
    browser = await startBrowser();
    page = await openPage(browser, node.url, faults);
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await node?.stop();
    hook.close();
  });

  it("says on each page that there is nothing yet", async () => {
    await page.waitForURL("**/#/shop/overview");
    for (const [place, text] of [
      ["overview", "Nothing at risk"],
      ["breaks", "No open breaks"],
      ["key?key=A-0", "No such key"],
      ["rejected", "cannot be decoded"],
      ["parked", "last attempt has failed"],
      ["live", "Nothing yet"],
      ["audit", "Computes every outcome"],
      ["nowhere", "no such page"],
    ]) {
      await visit(place);
      await sees(text);
      await inspect(page, `${place.split("?")[0]}-empty`);
    }
  });

  it("shows breaks live, and then a key's state and its events", async () => {
    await visit("live");
    await sees(/^connected$/);
    node.send("orders", [
      event("A-1", "1250.00"),
      event("A-2", "80.50", "USD"),
      event("A-3"),
      event("A-4"),
      event("A-5"),
      event("A-6"),
    ]);
    node.send("payments", [
      event("A-1", "1205.00"),
      event("A-3"),
      event("A-3", "11.00"),
      event("A-4"),
    ]);
    for (const text of [
      "amount differs",
      "payments sent two different events",
      "nothing from payments",
    ])
      await sees(text);
    await page.getByLabel("Key", { exact: true }).fill("A-4");
    await button("Watch").click();
    await sees("at present");
    node.send("payments", [event("A-4")]);
    await sees(/^duplicate$/);
    await inspect(page, "live");
  });

  it("totals the shop", async () => {
    await visit("overview");
    await sees("3 missing, 1 mismatched, 1 conflict");
    await page.getByRole("row", { name: "USD 1 80.50" }).waitFor();
    await page.getByRole("row", { name: "amount 1", exact: true }).waitFor();
    await page.getByRole("row", { name: /node-1 ready router/ }).waitFor();
    await page.getByRole("img", { name: "Throughput, a second" }).waitFor();
    await page.getByRole("link", { name: /^At risk .*80.50 USD/ }).waitFor();
    await page.locator(".tile.bad", { hasText: "Match rate" }).waitFor();
    await sees("payments is missing from 3 of 5 open breaks");
    await inspect(page, "overview");
  });

  it("finds a break, opens it, resolves it, and sees it leave the list", async () => {
    await page.getByRole("link", { name: "Breaks", exact: true }).click();
    await listed(["A-1", "A-2", "A-3", "A-5", "A-6"]);
    await sees("payments sent two different events");
    await inspect(page, "breaks");
    await page.getByLabel("Amount from").fill("1,000");
    await button("Filter").click();
    await listed(["A-1"]);
    await page.reload();
    await page.getByRole("link", { name: "A-1" }).click();
    await sees("The action page fires");
    assert.deepEqual(await page.locator("mark").allTextContents(), ["1250.00", "1205.00"]);
    await button("Show payloads").click();
    await sees('"amount":"1205.00"');
    await inspect(page, "key");

    await button("Resolve").click();
    await page.getByLabel("Your name").fill("on-call");
    await page.getByLabel("Reason").fill("<b>refunded</b>");
    await inspect(page, "resolve");
    await page.getByRole("dialog").getByRole("button", { name: "Resolve" }).click();
    await sees("by on-call (typed): <b>refunded</b>");
    await page.getByRole("link", { name: "Breaks", exact: true }).click();
    await listed(["A-2", "A-3", "A-5", "A-6"]);
    assert.equal(explain("A-1").state.by, "on-call");
  });

  it("resolves several by keyboard alone", async () => {
    await visit("breaks?status=missing&currency=EUR");
    await listed(["A-5", "A-6"]);
    for (const key of "jxjxr") await page.keyboard.press(key);
    await sees("Resolve 2 keys");
    await page.keyboard.type("test orders\n");
    await sees("No break fits");
    assert.equal(explain("A-6").state.reason, "test orders");
    assert.equal(explain("A-2").state.status, "missing");
  });

  it("keeps awkward keys as text, and finds each", async () => {
    node.send(
      "orders",
      AWKWARD_KEYS.map((key) => event(key, "1.00", "GBP")),
    );
    const shown = (key) => key.replace("\n", "\\n");
    for (const key of AWKWARD_KEYS) {
      await visit("breaks?currency=GBP");
      await listed(AWKWARD_KEYS.map(shown));
      await page
        .getByRole("link")
        .filter({ hasText: shown(key) })
        .click();
      await sees("Waits for payments");
      assert.equal(await page.locator("h1 .key").textContent(), shown(key));

      await visit("audit");
      await sees("Computes every outcome");
      await page.getByRole("searchbox").fill(key.includes("\n") ? JSON.stringify(key) : key);
      await page.keyboard.press("Enter");
      await sees("Waits for payments");
      assert.equal(await page.locator("h1 .key").textContent(), shown(key));
    }
    await visit("breaks?currency=GBP");
    await listed(AWKWARD_KEYS.map(shown));
    await inspect(page, "awkward");
    const [file] = await Promise.all([page.waitForEvent("download"), button("Export CSV").click()]);
    assert.match(readFileSync(await file.path(), "utf8"), /^"?'=1\+1"?,missing/m);
  });

  it("pages through a long list, and resolves all that a filter finds", async () => {
    node.send(
      "orders",
      Array.from({ length: 70 }, (_, index) => event(`C-${index}`, "2.50", "CHF")),
    );
    await visit("breaks?currency=CHF");
    await sees("70 breaks · at risk: 175.00 CHF");
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: "First page" }).waitFor();
    assert.equal(await page.locator("tbody tr").count(), 20);
    await button("Resolve all 70").click();
    await page.getByLabel("Reason").fill("a test run");
    node.send("orders", [event("unseen", "2.50", "CHF")]);
    await eventually(() => assert.equal(explain("unseen").state.status, "missing"));
    await page.keyboard.press("Enter");
    await sees("Resolved 70 keys.");
    assert.equal(explain("unseen").state.status, "missing");
    assert.equal(explain("A-2").state.status, "missing");
  });

  describe("when a break changes after it was shown", () => {
    const isOpen = async (key, status) =>
      eventually(() => assert.equal(explain(key).state.status, status));
    const change = async (key) => {
      node.send("payments", [event(key, "1710.50", "SEK")]);
      await isOpen(key, "mismatched");
    };
    const confirm = async () => {
      await page.getByLabel("Reason").fill("small change");
      await page.keyboard.press("Enter");
    };
    const isToldOf = async (title, text) => {
      await page.getByRole("dialog", { name: title }).getByText(text).waitFor();
      await button("Close").click();
    };

    before(async () => {
      node.send(
        "orders",
        ["S-1", "S-2", "S-3", "S-4", "S-5"].map((key) => event(key, "0.50", "SEK")),
      );
    });

    it("leaves one key alone, and says so", async () => {
      await isOpen("S-1", "missing");
      await visit("key?key=S-1");
      await button("Resolve").click();
      await isAskedAbout("0.50 SEK");
      await change("S-1");
      await confirm();
      await isToldOf("Resolved 0 of 1 key", "1 key changed meanwhile: S-1");
      assert.equal(explain("S-1").state.status, "mismatched");
    });

    it("resolves the rest of a selection", async () => {
      await visit("breaks?currency=SEK&status=missing");
      await listed(["S-2", "S-3", "S-4", "S-5"]);
      await page.getByLabel("Select S-2").check();
      await page.getByLabel("Select S-3").check();
      await button("Resolve 2 selected").click();
      await isAskedAbout("1.00 SEK");
      await change("S-2");
      await confirm();
      await isToldOf("Resolved 1 of 2 keys", "1 key changed meanwhile: S-2");
      assert.equal(explain("S-2").state.status, "mismatched");
      assert.equal(explain("S-3").state.status, "resolved");
    });

    it("resolves the rest of what a filter found", async () => {
      await button("Resolve all 2").click();
      await isAskedAbout("1.00 SEK");
      await change("S-4");
      await confirm();
      await isToldOf("Resolved 1 of 2 keys", "1 key changed meanwhile: S-4");
      assert.equal(explain("S-4").state.status, "mismatched");
      assert.equal(explain("S-5").state.status, "resolved");
    });

    it("counts what has left a filter that found too many to name", async () => {
      node.send(
        "orders",
        Array.from({ length: 120 }, (_, index) => event(`N-${index}`, "0.50", "NOK")),
      );
      await visit("breaks?currency=NOK&status=missing");
      await button("Resolve all 120").click();
      await isAskedAbout("60.00 NOK");
      await change("N-7");
      await confirm();
      await isToldOf("Resolved 119 of 120 keys", "1 key settled, or changed out of the filter");
      assert.equal(explain("N-7").state.status, "mismatched");
    });
  });

  it("names a filter's mistake", async () => {
    await visit("breaks?older_than=soon");
    await page.getByRole("alert").filter({ hasText: "soon" }).waitFor();
    await visit("breaks?min_amount=1,5");
    await sees('Amount from: the comma in "1,5" is ambiguous');
  });

  it("lists a rejected event, which a redrive under the same rule leaves", async () => {
    node.send("orders", [{ note: "<i>no id</i>" }]);
    await visit("rejected");
    await page.getByText("Payload", { exact: true }).click();
    await sees("<i>no id</i>");
    await inspect(page, "rejected");
    await button("Redrive all").click();
    await page.getByRole("dialog").getByRole("button", { name: "Redrive" }).click();
    await sees("Redrove 0 events. Still rejected: 1.");
  });

  it("retries a parked webhook", async () => {
    await visit("parked");
    await listed(["A-3"]);
    await inspect(page, "parked");
    await button("Discard").click();
    for (const text of ["chat (webhook)", "A-3", "403"]) await isAskedAbout(text);
    await inspect(page, "discard");
    await button("Cancel").click();
    accepts = true;
    const delivered = once(hook, "request");
    await button("Retry").click();
    await page.keyboard.press("Enter");
    await delivered;
    await sees("last attempt has failed");
  });

  it("saves a report and verifies against it", async () => {
    await visit("audit");
    const verifyAgainstDownload = async () => {
      const [report] = await Promise.all([
        page.waitForEvent("download"),
        button("Download").click(),
      ]);
      await page.getByLabel("An earlier JSON report").setInputFiles(await report.path());
      await button("Verify").click();
    };
    await verifyAgainstDownload();
    await sees("is an HTML page, which is for reading");
    await page.getByLabel("Format").selectOption("json");
    await verifyAgainstDownload();
    await sees(/^Verified: [1-9]\d+ outcomes/);
  });

  it("says when the log covers only a part of a report's period", async () => {
    await page.getByLabel("From, UTC").fill("24h");
    await button("Download").click();
    await sees("Saved as shop-report-partial.json. It is not complete, and says why.");
  });

  it("shows what a changed rule would do", async () => {
    await page
      .getByLabel("The changed rule file")
      .fill(rules().replace("{type: decimal}", "{type: decimal, tolerance: 50}"));
    await button("Replay").click();
    await page.getByRole("row", { name: "A-1 mismatched amount differs matched" }).waitFor();
    await inspect(page, "audit");
  });

  it("still has the replay after a look at one of its keys", async () => {
    await page.getByRole("link", { name: "A-1" }).click();
    await sees("Timeline");
    await page.goBack();
    await page.getByRole("row", { name: "A-1 mismatched amount differs matched" }).waitFor();
    assert.match(await page.getByLabel("The changed rule file").inputValue(), /tolerance: 50/);
  });

  it("asks for a token, acts only with the one for acting, and asks again if it changes", async () => {
    const tokens = (act) => ["--read-token", "look-0123456789abcdef", "--act-token", act];
    const guarded = await startNode(rules(), { args: tokens("act-0123456789abcdef") });
    try {
      guarded.send("orders", [event("T-1")]);
      page = await openPage(browser, `${guarded.url}#/shop/breaks`, faults);
      const signIn = async (token) => {
        await page.getByLabel("Token").fill(token);
        await button("Continue").click();
      };
      await signIn("wrong");
      await sees("not accepted");
      await inspect(page, "token");
      await signIn("look-0123456789abcdef");
      await sees("T-1");
      assert.equal(await button("Resolve all 1").count(), 0);
      await button("Change token").click();
      await signIn("act-0123456789abcdef");
      assert.ok(await button("Resolve all 1").isEnabled());
      await page.getByRole("link", { name: "Live" }).click();
      await sees(/^connected$/);

      await guarded.restart(tokens("new-0123456789abcdef"));
      await sees("It may have been changed");
      await signIn("new-0123456789abcdef");
      await sees(/^connected$/);
    } finally {
      await guarded.stop();
    }
  });
});
