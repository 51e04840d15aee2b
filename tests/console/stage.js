// Real nodes, and a real Chromium pointed at them.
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
export const RECON =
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

async function launch(folder, args) {
  const child = spawn(RECON, ["serve", "-c", "recon.yaml", ...args], {
    cwd: folder,
    env: { ...process.env, NATS_URL: "" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const ended = once(child, "exit");
  const log = [];
  createInterface(child.stderr).on("line", (line) => log.push(line));
  const { http, nats } = await eventually(() => {
    const started = log.find((line) => line.includes('"started"'));
    assert.ok(started, `the node has not started:\n${log.join("\n")}`);
    return JSON.parse(started);
  });
  await eventually(async () => assert.ok((await fetch(`http://${http}/readyz`)).ok));
  const end = (signal) => {
    child.kill(signal);
    child.kill("SIGCONT");
    return ended;
  };
  return { http, nats, end, signal: (signal) => child.kill(signal) };
}

// The node runs its own NATS server, unless it `joins` another node's.
export async function startNode(rules, { name = "node-1", joins, access, args = [] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "recon-console-"));
  writeFileSync(join(folder, "recon.yaml"), rules);
  const fixed = ["--node", name, ...(joins ? ["--nats", joins.nats] : ["--nats-port", "0"])];
  if (access) {
    writeFileSync(join(folder, "access.yaml"), JSON.stringify(access));
    fixed.push("--access", "access.yaml");
  }
  let running = await launch(folder, [...fixed, "--http", "127.0.0.1:0", ...args]);
  const nats = () => joins?.nats ?? running.nats;
  const run = (command, input = "") =>
    execFileSync(RECON, [...command, "--nats", nats()], {
      cwd: folder,
      input,
      encoding: "utf8",
      stdio: "pipe",
    });
  return {
    url: `http://${running.http}/`,
    nats: nats(),
    run,
    send: (source, events) =>
      run(
        ["send", "shop", source, "-"],
        events.map((event) => `${JSON.stringify(event)}\n`).join(""),
      ),
    apply(changed) {
      writeFileSync(join(folder, "recon.yaml"), changed);
      run(["apply", "-c", "recon.yaml", "--yes"]);
    },
    signal: (signal) => running.signal(signal),
    kill: () => running.end("SIGKILL"),
    // On the same HTTP port.
    async restart(otherArgs = args) {
      await running.end("SIGTERM");
      running = await launch(folder, [...fixed, "--http", running.http, ...otherArgs]);
    },
    async stop() {
      await running.end("SIGTERM");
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
// dialog from injected script, or a request to any host but its own and the provider's.
export async function openPage(browser, url, faults, issuer = url) {
  const hosts = [url, issuer].map((each) => new URL(each).host);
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
    (request) => hosts.some((host) => request.url().includes(host)) || faults.push(request.url()),
  );
  await page.goto(url);
  return page;
}
