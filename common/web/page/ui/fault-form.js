// The dialog that adds a fault.

import { CallError } from "../core/connect.js";
import { podList } from "../core/names.js";
import { CommandError, command } from "./commands.js";
import { field } from "./controls.js";
import { fill, h, setText } from "./dom.js";
import { EFFECTS } from "./fault-schema.js";
import { COUNTS, effectInputs, linkInputs, momentInputs, moments } from "./faults.js";
import { group, options } from "./inputs.js";
import { openDialog } from "./overlays.js";

/** @import { Effect } from "./fault-schema.js" */

const POD_EFFECTS = EFFECTS.filter((effect) => !effect.isLinkFault);
const LINK_EFFECTS = EFFECTS.filter((effect) => effect.isLinkFault);
const EFFECTS_BY_NAME = Object.fromEntries(EFFECTS.map((effect) => [effect.name, effect]));

/** @param {string} label @param {Effect[]} effects */
function effectOptions(label, effects) {
  const labels = effects.map((effect) => [effect.name, effect.label]);
  return h("optgroup", { label }, ...options(Object.fromEntries(labels)));
}

/** @param {number[]} pods */
export function openFaultForm(pods) {
  const kinds = [
    effectOptions("In the pod", POD_EFFECTS),
    effectOptions("On a link", LINK_EFFECTS),
  ];
  const [kind, starts] = [h("select", {}, ...kinds), h("select")];
  const [details, when] = [h("div", "stack"), h("div", "stack")];
  const counts = group(COUNTS);
  let [effect, link, moment] = [group({}), group({}), group({})];

  function showDetails() {
    const chosen = EFFECTS_BY_NAME[kind.value];
    effect = group(effectInputs(chosen));
    link = group(linkInputs(chosen));
    fill(details, h("p", "hint", `${chosen.help}.`), effect.element, link.element);
    showMoments();
  }
  function showMoments() {
    const { needsMoment, fields } = EFFECTS_BY_NAME[kind.value];
    const unset = fields.filter(({ name }) => !effect.peek(name));
    const needsOne = needsMoment || unset.some((each) => each.needsMomentIfUnset);
    const before = starts.value;
    fill(starts, ...options(moments(needsOne)));
    if (before in moments(needsOne)) starts.value = before;
    if (starts.value !== before) showMoment();
  }
  function showMoment() {
    moment = group(momentInputs(starts.value));
    fill(when, moment.element);
  }
  kind.addEventListener("change", showDetails);
  details.addEventListener("change", showMoments);
  starts.addEventListener("change", showMoment);
  showDetails();

  /** Names the field that the server refused by its label. @param {CallError} error */
  function labelled({ violation, message }) {
    const name = violation?.field.split(".").at(-1) ?? "";
    const label = [effect, link, moment, counts].map((each) => each.labelOf(name)).find(Boolean);
    return new Error(violation ? `${label ?? "Fault"}: ${violation.description}` : message);
  }

  const title = h("span");
  const showTitle = () => setText(title, `Add a fault to ${podList(pods)}`);
  async function submit() {
    const own = { [kind.value]: effect.read(), ...link.read() };
    const trigger = { ...moment.read(), ...counts.read() };
    const hasTrigger = Object.values(trigger).some((value) => value !== undefined);
    try {
      const fault = { ...own, trigger: hasTrigger ? trigger : undefined };
      await command("FaultService/AddFault", pods, { fault });
    } catch (error) {
      // A second try is only for the pods that do not have it.
      if (error instanceof CommandError) pods = error.failed;
      showTitle();
      throw error instanceof CallError ? labelled(error) : error;
    }
  }
  showTitle();
  openDialog(
    { title, verb: "Add Fault", pods, submit },
    field("Fault", kind),
    details,
    h("p", "hint divided", "It fires every time that it can, unless you narrow it down."),
    field("Starts", starts),
    when,
    counts.element,
  );
}
