// Connect's own client, against the server's JSON door.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { CheckService } from "#proto/check_service_pb.js";
import { MissionState, Power } from "#proto/common_pb.js";
import { EventKind } from "#proto/event_pb.js";
import { FleetService } from "#proto/fleet_service_pb.js";
import { JournalService } from "#proto/journal_service_pb.js";
import { PowerService } from "#proto/power_service_pb.js";
import { startServer } from "../browser/support/server.js";

async function allServices() {
  const files = readdirSync(new URL(".", import.meta.resolve("#proto/common_pb.js")));
  const names = files.filter((name) => name.endsWith("_service_pb.js"));
  const modules = await Promise.all(names.map((name) => import(`#proto/${name}`)));
  return modules.flatMap(Object.values).filter(({ kind }) => kind === "service");
}

const firstOf = (stream) => stream[Symbol.asyncIterator]().next();

for (const httpVersion of ["1.1", "2"]) {
  async function start(t, options) {
    const server = await startServer(t, [], options);
    const transport = createConnectTransport({
      baseUrl: server.url,
      httpVersion,
      useBinaryFormat: false,
      jsonOptions: { ignoreUnknownFields: false },
      idleConnectionTimeoutMs: 100,
    });
    return (service) => createClient(service, transport);
  }

  test(`HTTP/${httpVersion}: a stream shows what a call did`, async (t) => {
    const client = await start(t);
    const watch = client(JournalService).watch({ kinds: [EventKind.POWER] }, { signal: t.signal });
    const responses = watch[Symbol.asyncIterator]();
    assert.equal((await responses.next()).value.content.case, "start");

    const { results } = await client(PowerService).powerOff({});
    assert.deepEqual([results[0].pod, results[0].changed], [1, true]);
    let content;
    do ({ content } = (await responses.next()).value);
    while (content.case === "progress");
    assert.equal(content.value.events[0].detail.value.power, Power.OFF);
  });

  test(`HTTP/${httpVersion}: every method answers`, async (t) => {
    const client = await start(t);
    const services = await allServices();
    assert.ok(services.length >= 10);
    const refusals = [Code.InvalidArgument, Code.NotFound, Code.FailedPrecondition];
    for (const service of services) {
      for (const { localName, methodKind } of service.methods) {
        const answer = client(service)[localName]({}, { signal: t.signal });
        await (methodKind === "unary" ? answer : firstOf(answer)).catch((error) => {
          assert.ok(refusals.includes(error.code), `${localName}: ${error}`);
        });
      }
    }
  });

  test(`HTTP/${httpVersion}: errors keep their code, message and details`, async (t) => {
    const client = await start(t);
    const isUnknownPod = (error) => {
      assert.equal(error.code, Code.NotFound);
      assert.match(error.rawMessage, /9/);
      const info = error.details.find(({ type }) => type === "google.rpc.ErrorInfo");
      assert.ok(Buffer.from(info.value).includes("POD_NOT_FOUND"));
      return true;
    };
    await assert.rejects(client(FleetService).getPod({ pod: 9 }), isUnknownPod);
    await assert.rejects(
      firstOf(client(JournalService).watch({ pods: { numbers: [9] } })),
      isUnknownPod,
    );

    const condition = { subject: { case: "state", value: MissionState.RUNNING_MISSION } };
    const wait = client(CheckService).wait({ condition }, { timeoutMs: 50 });
    await assert.rejects(wait, { code: Code.DeadlineExceeded });
  });

  test(`HTTP/${httpVersion}: a token is asked for`, async (t) => {
    const token = "a-token-for-this-test";
    const client = await start(t, { token });
    await assert.rejects(client(FleetService).getPod({}), { code: Code.Unauthenticated });
    await assert.rejects(firstOf(client(JournalService).watch({})), { code: Code.Unauthenticated });
    const headers = { authorization: `Bearer ${token}` };
    assert.equal((await client(FleetService).getPod({}, { headers })).pod.number, 1);
  });
}
