// Looks at a page as it stands: on a desktop and on a phone, in both themes.
import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";

// It ends as the tests begin.
const VIEWS = [
  [1280, "dark"],
  [390, "dark"],
  [390, "light"],
  [1280, "light"],
];

async function seriousViolations() {
  const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

function whatCannotBeRead() {
  const SHORT_TEXT = 30;
  const NARROWEST_PAYLOAD_PX = 280;
  const shown = (selector) =>
    [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  const isBroken = (one) => one.offsetHeight > 1.5 * parseFloat(getComputedStyle(one).lineHeight);
  const found = {
    "scrolls sideways": shown("html, dialog, .scroll").filter(
      (one) => one.scrollWidth > one.clientWidth,
    ),
    "breaks across lines": shown(".key, .value").filter(
      (one) => one.textContent.length <= SHORT_TEXT && isBroken(one),
    ),
    "is too narrow": shown("pre").filter((one) => one.offsetWidth < NARROWEST_PAYLOAD_PX),
  };
  return Object.entries(found).flatMap(([fault, all]) =>
    all.map((one) => `${one.tagName} ${fault}: ${one.textContent.slice(0, 60)}`),
  );
}

// Saves pictures too, if RECON_SCREENSHOTS names a folder.
export async function inspect(page, name) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const faults = [];
  for (const [width, colorScheme] of VIEWS) {
    const view = `${name}-${width}-${colorScheme}`;
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    if (process.env.RECON_SCREENSHOTS)
      await page.screenshot({
        path: join(process.env.RECON_SCREENSHOTS, `${view}.png`),
        fullPage: true,
      });
    const found = [
      ...(await page.evaluate(seriousViolations)),
      ...(await page.evaluate(whatCannotBeRead)),
    ];
    faults.push(...found.map((fault) => `${view}: ${fault}`));
  }
  assert.deepEqual(faults, []);
}
