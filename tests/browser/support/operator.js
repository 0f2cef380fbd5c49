// A console that stays open, as the real one does. A test presses its buttons, and plants its bugs.

import { createCipheriv, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { connectMunga, missionEgg } from "./munga.js";
import { eventually } from "./server.js";

const POLL_MS = 100;
const REPLY_LIMIT_MS = 1000;
const KEY = Buffer.alloc(32, 1);
const STATE_NAMES = { 1: "idle", 2: "loading", 3: "ready", 5: "running" };

/** Settings with which a mission's states take no time, and the game outlasts it. */
const INSTANT = {
  watchdog: false,
  timings: { loading: "0s", launching: "0s", ending: "0s", aborting: "0s" },
};

/** The Munga link to one pod. */
class GameLink {
  /** The pod's last answer, or undefined while it gives none. */
  state;
  #link;
  #onAnswer = () => {};

  constructor(pod) {
    this.pod = pod;
  }

  async #connect() {
    const link = await connectMunga(this.pod);
    let unread = Buffer.alloc(0);
    link.socket.on("data", (bytes) => {
      unread = Buffer.concat([unread, bytes]);
      while (unread.length >= 28 && unread.length >= 16 + unread.readUInt32LE(16)) {
        const isStateResponse = unread.readUInt32LE(0) === 5;
        if (isStateResponse) this.#onAnswer(STATE_NAMES[unread.readUInt32LE(32)] ?? "busy");
        unread = unread.subarray(16 + unread.readUInt32LE(16));
      }
    });
    link.socket.on("close", () => this.#link === link && this.#onAnswer(undefined));
    return link;
  }

  async poll() {
    if (this.#link?.socket.destroyed) this.close();
    this.#link ??= await this.#connect().catch(() => undefined);
    let timer;
    this.state = await new Promise((resolve) => {
      if (!this.#link) return resolve(undefined);
      this.#onAnswer = resolve;
      timer = setTimeout(resolve, REPLY_LIMIT_MS);
      this.#link.send("query");
    });
    clearTimeout(timer);
    if (this.state === undefined) this.close();
    return this.state;
  }

  send(name) {
    this.#link?.send(name);
  }

  load(bytes) {
    this.#link?.load(bytes);
  }

  close() {
    this.#link?.socket.destroy();
    this.#link = undefined;
  }
}

/** The launcher link to one pod. It leaves the replies unread. */
class LauncherLink {
  #socket;
  #cipher;

  constructor(pod) {
    this.pod = pod;
  }

  async poll() {
    if (!this.#socket || this.#socket.destroyed) {
      const socket = connect(this.pod.ports.launcher, this.pod.address).resume();
      socket.on("error", () => socket.destroy());
      this.#socket = socket;
      if (!(await once(socket, "connect").catch(() => undefined))) return;
      const iv = randomBytes(16);
      this.#cipher = createCipheriv("aes-256-ofb", KEY, iv);
      socket.write(Buffer.concat([iv, this.#cipher.update("CONF")]));
    }
    const request = Buffer.from(JSON.stringify({ Method: "GetVolume", Args: [] }));
    const length = Buffer.from(Uint32Array.of(request.length).buffer);
    this.#socket.write(this.#cipher.update(Buffer.concat([length, request])));
  }

  close() {
    this.#socket?.destroy();
  }
}

export class Operator {
  /** While this is set, nothing is polled, and every connection stays open. */
  isFrozen = false;
  #isClosed = false;

  /** Polls the servers' pods on both links until the test `t` ends. */
  static async start(t, ...servers) {
    const key = KEY.toString("base64");
    for (const server of servers)
      await server.call("SiteService/Provision", { pods: { all: true }, key });
    const operator = new Operator(t, servers);
    operator.launchers = operator.games.map(({ pod }) => new LauncherLink(pod));
    for (const link of [...operator.games, ...operator.launchers]) operator.keepPolling(link);
    await eventually(async () => {
      for (const server of servers) {
        const { pods } = await server.call("FleetService/ListPods");
        const steady = pods.flatMap(({ health }) => health).filter((link) => link.usualInterval);
        if (steady.length < 2 * pods.length) throw new Error("the polls are not steady yet");
      }
    });
    return operator;
  }

  /** An operator that was not started polls only while it waits, and then with no pause. */
  constructor(t, servers) {
    this.games = servers.flatMap((server) => server.pods).map((pod) => new GameLink(pod));
    this.launchers = [];
    t.after(() => this.close());
  }

  async keepPolling(link) {
    while (!this.#isClosed && !link.isDropped) {
      if (!this.isFrozen) await link.poll();
      await sleep(POLL_MS);
    }
    link.close();
  }

  close() {
    this.#isClosed = true;
    for (const link of [...this.games, ...this.launchers]) link.close();
  }

  /** Waits until each of these links has had this answer. */
  async see(state, games = this.games) {
    const isThere = (game) => game.state === state;
    if (this.launchers.length > 0) {
      return eventually(() => {
        if (!games.every(isThere)) throw new Error(`not ${state}: ${games.map((it) => it.state)}`);
      });
    }
    const deadline = Date.now() + 30_000;
    do {
      if (Date.now() > deadline) throw new Error(`the pods are not ${state}`);
      await Promise.all(games.map((game) => game.poll()));
    } while (!games.every(isThere));
  }

  /** Loads these pods, once it has seen them idle, with an egg that names `pilots`. */
  async load(games = this.games, pilots = games) {
    await this.see("idle", games);
    const egg = missionEgg(pilots.map(({ pod }) => pod));
    for (const game of games) game.load(egg);
  }

  press(name, games = this.games) {
    for (const game of games) game.send(name);
  }

  async fly(games = this.games) {
    await this.load(games);
    await this.see("ready", games);
    this.press("run", games);
    await this.see("running", games);
    this.press("stop", games);
    await this.see("idle", games);
  }

  /** Launches the first pod, and never asks the others whether they have loaded. */
  async launchEarly(beforeRun = () => {}) {
    const first = this.games.slice(0, 1);
    await this.load();
    await this.see("ready", first);
    await beforeRun();
    this.press("run", first);
    await this.see("running", first);
    this.press("abort");
    await this.see("idle");
  }
}

/** Returns an operator that flies as fast as the pods answer. */
export async function quickOperator(t, ...servers) {
  for (const server of servers) {
    await server.call("FleetService/UpdateSettings", { pods: { all: true }, settings: INSTANT });
  }
  return new Operator(t, servers);
}
