// A real node with its own NATS server, and a real Chromium pointed at it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const PATIENCE_MS = 60000;
const RECON =
  process.env.RECON_BINARY ?? fileURLToPath(new URL("../../build/recon", import.meta.url));

export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function startNode(rules, args = []) {
  const folder = mkdtempSync(join(tmpdir(), "recon-console-"));
  writeFileSync(join(folder, "recon.yaml"), rules);
  const child = spawn(
    RECON,
    [
      "serve",
      "-c",
      "recon.yaml",
      "--node",
      "node-1",
      "--http",
      "127.0.0.1:0",
      "--nats-port",
      "0",
      ...args,
    ],
    { cwd: folder, env: { ...process.env, NATS_URL: "" }, stdio: ["ignore", "ignore", "pipe"] },
  );
  const ended = once(child, "exit");
  const log = [];
  createInterface(child.stderr).on("line", (line) => log.push(line));
  const { http, nats } = await eventually(() => {
    const started = log.find((line) => line.includes('"started"'));
    assert.ok(started, `the node has not started:\n${log.join("\n")}`);
    return JSON.parse(started);
  });
  await eventually(async () => assert.ok((await fetch(`http://${http}/readyz`)).ok));
  const run = (command, input = "") =>
    execFileSync(RECON, [...command, "--nats", nats], { input, encoding: "utf8", stdio: "pipe" });
  return {
    url: `http://${http}/`,
    run,
    send: (source, events) =>
      run(
        ["send", "shop", source, "-"],
        events.map((event) => `${JSON.stringify(event)}\n`).join(""),
      ),
    async stop() {
      child.kill();
      await ended;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export function startBrowser() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "chromium is not on the path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

// `faults` gathers what must never happen: a script's error, a refusal by the content policy, a
// dialog from injected script, or a request to any other host.
export async function openPage(browser, url, faults) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on(
    "console",
    (line) => line.text().includes("Content Security Policy") && faults.push(line.text()),
  );
  page.on(
    "request",
    (request) => request.url().includes(new URL(url).host) || faults.push(request.url()),
  );
  await page.goto(url);
  return page;
}

// Saves the page in both themes, if RECON_SCREENSHOTS names a folder.
export async function photograph(page, name) {
  if (!process.env.RECON_SCREENSHOTS) return;
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
    await page.screenshot({
      path: join(process.env.RECON_SCREENSHOTS, `${name}-${colorScheme}.png`),
      fullPage: true,
    });
  }
}
