// What the console says when nodes fail. The first node runs NATS, and the second suffers.
import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { inspect } from "./inspect.js";
import { openPage, startBrowser, startNode } from "./stage.js";

const RULES = `reconciliations:
  shop:
    within: 1s
    shards: 4
    sources:
      orders: {subject: shop.orders, key: id}
      payments: {subject: shop.payments, key: id}
`;

describe("the console when a node fails", () => {
  const faults = [];
  let browser, first, second, page;

  const sees = (text) => page.getByText(text).first().waitFor();
  const health = () => page.getByRole("region", { name: "Health" });
  const healthSays = (text) => health().getByText(text).waitFor();

  before(async () => {
    first = await startNode(RULES);
    second = await startNode(RULES, { name: "node-2", joins: first });
    first.send("orders", [{ id: "A-1" }]);
    browser = await startBrowser();
  });
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  after(async () => {
    await browser?.close();
    await second?.stop();
    await first?.stop();
  });

  it("marks the figures of a hung node as old, offers another, and recovers", async () => {
    page = await openPage(browser, `${second.url}#/shop/breaks`, faults);
    const live = await openPage(browser, `${second.url}#/shop/live`, faults);
    await live.getByText(/^connected$/).waitFor();
    await sees("A-1");
    await healthSays(/^2 nodes ready$/);

    second.signal("SIGSTOP");
    await healthSays("This node has not answered in 5 s.");
    await healthSays(/^Last updated \d\d:\d\d:\d\d UTC$/);
    const other = await health().getByRole("link", { name: "node-1" }).getAttribute("href");
    assert.equal(other, `${first.url}#/shop/breaks`);
    await inspect(page, "hung");
    await live.getByText("Not connected since").waitFor();

    second.signal("SIGCONT");
    await healthSays(/^2 nodes ready$/);
    await healthSays(/^Updated/);
    await page.close();
    page = live;
  });

  it("says on Live what it missed while its node restarted", async () => {
    await page.reload();
    await sees(/^connected$/);
    await second.restart();
    await sees(/^Not connected from .* to .* absent here/);
    await sees(/^connected$/);
    await page.close();
  });

  it("says that a node was killed, on it and on the others", async () => {
    const own = await openPage(browser, `${second.url}#/shop/breaks`, faults);
    await own.getByText("A-1").waitFor();
    page = await openPage(browser, first.url, faults);
    await healthSays(/^2 nodes ready$/);

    await second.kill();
    await own.getByText(/^This node does not answer. What follows is from/).waitFor();
    assert.ok(await own.getByText("A-1").isVisible());
    await healthSays(/node-2 has been silent since .* 1 node ready/);
    await page.getByRole("row", { name: "node-2 silent" }).waitFor();
    await inspect(page, "killed");
  });

  it("tells a tab that was opened only after the loss", async () => {
    page = await openPage(browser, first.url, faults);
    await healthSays(/^node-2 has been silent since \d\d:\d\d:\d\d UTC · 1 node ready$/);
    const { lost_nodes } = await (await fetch(`${first.url}api/v1/status`)).json();
    assert.deepEqual(
      lost_nodes.map(({ name, http }) => [name, `http://${http}/`]),
      [["node-2", second.url]],
    );

    await second.restart();
    await healthSays(/^2 nodes ready$/);
  });
});
