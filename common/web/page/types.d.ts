// The API's messages as the page receives them, for the type checker alone.

import type { PodResultJson } from "#proto/common_pb.js";
import type { GetEggResponseJson } from "#proto/egg_service_pb.js";
import type { EventJson } from "#proto/event_pb.js";
import type * as journal from "#proto/journal_service_pb.js";
import type { ListMissionsResponseJson } from "#proto/mission_service_pb.js";
import type { PodJson } from "#proto/pod_pb.js";
import type { GetServerResponseJson } from "#proto/server_service_pb.js";
import type { SettingsJson } from "#proto/settings_pb.js";
import type { Fleet } from "./core/fleet.js";
import type { Trace } from "./core/trace.js";

type MessageKeys<T> = {
  [K in keyof T]-?: NonNullable<T[K]> extends string | number | boolean | unknown[] ? never : K;
}[keyof T];

/** The server writes default values, so only a nested message can be missing. */
type Sent<T> = T extends (infer Item)[]
  ? Sent<Item>[]
  : T extends object
    ? { [K in Exclude<keyof T, MessageKeys<T>>]-?: Sent<NonNullable<T[K]>> } & {
        [K in MessageKeys<T>]?: Sent<NonNullable<T[K]>>;
      }
    : T;

export type Source = Fleet | Trace;
export type Pod = Sent<PodJson>;
export type Alert = Pod["alerts"][number];
export type LinkHealth = Pod["health"][number];
export type MissionPage = Sent<ListMissionsResponseJson>;
export type Mission = MissionPage["missions"][number];
export type PodEvent = Sent<EventJson>;
export type Egg = Sent<GetEggResponseJson>;
export type Server = Sent<GetServerResponseJson>;
export type Settings = SettingsJson;
export type CommandResponse = { results: Sent<PodResultJson>[] };
export type EventPage = Sent<journal.ListEventsResponseJson>;
export type WatchResponse = Sent<journal.WatchResponseJson>;
export type PollsResponse = Sent<journal.WatchPollsResponseJson>;

/** A part of the page that shows one value. */
export interface Part<T> {
  element: HTMLElement;
  update(value: T): void;
}
