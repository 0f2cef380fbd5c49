// A watch that outlives its connection.

import { setTimeout as sleep } from "node:timers/promises";
import { Metadata, type ServiceError, status } from "@grpc/grpc-js";
import type { Event__Output } from "./generated/vpod/v1/Event.js";
import type { JournalServiceClient } from "./generated/vpod/v1/JournalService.js";
import type { WatchRequest } from "./generated/vpod/v1/WatchRequest.js";
import type { WatchResponse__Output } from "./generated/vpod/v1/WatchResponse.js";

/**
 * Yields each event once and in order, however often the connection breaks.
 *
 * It throws OUT_OF_RANGE if the server restarted or the missed events are no longer kept, since
 * to go on would hide a gap.
 */
export async function* watch(
  journal: JournalServiceClient,
  request: Pick<WatchRequest, "pods" | "kinds" | "afterCursor">,
): AsyncGenerator<Event__Output, never> {
  for (;;) {
    const call = journal.watch(request, new Metadata({ waitForReady: true }));
    try {
      for await (const response of call as AsyncIterable<WatchResponse__Output>) {
        yield* response.batch?.events ?? [];
        request = { ...request, afterCursor: response.cursor };
      }
    } catch (error) {
      if ((error as ServiceError).code !== status.UNAVAILABLE) throw error;
    } finally {
      call.cancel();
    }
    await sleep(100);
  }
}
