// The real programs, for one test.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const program = (name) => join(process.env.VPOD_BIN ?? "", name);

/** Retries an assertion until it holds, or fails with its last error. */
export async function eventually(check) {
  const deadline = Date.now() + 30_000;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20);
    }
  }
}

/** Starts a `vpodctl` that serves a page until it is stopped, or the test `t` ends. */
export async function startPage(t, words) {
  const child = spawn(program("vpodctl"), words, { stdio: ["ignore", "pipe", "ignore"] });
  const exited = once(child, "exit");
  const stop = () => {
    child.kill();
    return exited;
  };
  t.after(stop);
  for await (const url of createInterface(child.stdout)) return { url, stop };
  throw new Error(`vpodctl ${words.join(" ")} has ended`);
}

export const servePage = async (t, words) => (await startPage(t, words)).url;

export async function vpodctl(...words) {
  return (await promisify(execFile)(program("vpodctl"), words)).stdout;
}

export const showTrace = (t, file) => servePage(t, ["trace", "show", "--no-open", file]);

/** Starts a server that ends with the test `t`. */
export async function startServer(t, flags = [], { token } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "vpod-test-"));
  const file = (name, content) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  const access = token ? ["--token-file", file("token", token)] : [];
  const env = { ...process.env, VPOD_HOME: folder };
  const readyFile = join(folder, "ready.json");
  const child = spawn(
    program("vpod-server"),
    ["--ephemeral", "--free-addresses", "--ready-file", readyFile, ...access, ...flags],
    { stdio: ["pipe", "ignore", "pipe"], env },
  );
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const exited = once(child, "close");
  const stop = async () => {
    child.stdin.end();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  t.after(stop);
  await eventually(() => child.exitCode !== null || readFileSync(readyFile));
  if (!existsSync(readyFile)) throw new Error(`vpod-server did not start: ${errors}`);
  const { listen, pods } = JSON.parse(readFileSync(readyFile, "utf8"));

  async function call(method, request = {}) {
    const response = await fetch(`http://${listen}/vpod.v1.${method}`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: `Bearer ${token ?? ""}` },
      body: JSON.stringify(request),
    });
    const reply = await response.json();
    if (!response.ok) throw new Error(`${method}: ${reply.message}`);
    return reply;
  }

  return {
    listen,
    pods,
    url: `http://${listen}/`,
    process: child,
    stop,
    call,
    /** Writes a file that goes with the server, and returns its path. */
    file,
    status: async (pod = 1) => (await call("FleetService/GetPod", { pod })).pod,
    addFault: (pod, fault) => call("FaultService/AddFault", { pods: { numbers: [pod] }, fault }),
    waitFor: (condition, pods = { all: true }) => call("CheckService/Wait", { pods, condition }),
    async ctl(...words) {
      const all = ["--server", listen, ...access, ...words];
      return (await promisify(execFile)(program("vpodctl"), all, { env })).stdout;
    },
  };
}
