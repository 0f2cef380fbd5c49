// What `fault.proto` says of each fault. `web/fault_schema.rs` writes the module.

export interface Field {
  /** As the API's JSON spells it. */
  name: string;
  label: string;
  kind: "duration" | "number" | "text" | "choice";
  /** The labels of a choice, by their values. */
  choices: Record<string, string>;
  isRequired: boolean;
  /** The label of the choice that leaves the field unset. */
  unsetLabel: string;
  needsMomentIfUnset: boolean;
  maximum: number | null;
  /** Its value in the fault's example. A duration is in seconds. */
  example: string | null;
}

export interface Effect {
  /** As the API's JSON spells it. */
  name: string;
  label: string;
  help: string;
  isLinkFault: boolean;
  hasDirection: boolean;
  /** Whether it acts only at a moment that its trigger names. */
  needsMoment: boolean;
  fields: Field[];
}

export const EFFECTS: Effect[];
/** The labels of the messages that a console sends, by their names in the API. */
export const MESSAGES: Record<string, string>;
/** The labels of the launcher's methods, by their names. */
export const METHODS: Record<string, string>;
