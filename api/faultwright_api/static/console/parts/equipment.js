// Rigs and hosts: their states in words, their tables, and what an operator can do to them.

import { rigAddress, runAddress } from "../addresses.js";
import { pathTo } from "../api.js";
import { element } from "../dom.js";
import { buttons, isOperator } from "./acting.js";
import { field } from "./forms.js";
import { table } from "./tables.js";
import { badge, count, firstOf, joined, link, quiet, timeOf, withLinks } from "./words.js";

const lines = (...all) => all.filter(Boolean).map((line) => element("p", {}, line));
const drainOf = ({ by, reason }) => `drained by ${by}${reason ? `: ${reason}` : ""}`;

export const rigState = (rig) => (rig.state === "free" && rig.drained ? "drained" : rig.state);

export const rigWords = (rig) =>
  lines(
    rig.quarantine && withLinks(rig.quarantine),
    rig.host_online === false && `its host ${rig.host} is offline`,
    rig.drained && `its host is ${drainOf(rig.drained)}`,
    rig.hold && [
      `held by ${rig.hold.by} until `,
      rig.hold.ended_at ? "its runs have ended" : timeOf(rig.hold.expires),
    ],
    rig.waiting_holds.length > 0 &&
      `waiting to hold it: ${rig.waiting_holds.map((hold) => hold.by).join(", ")}`,
    ...rig.elsewhere.map((reason) => `it ${reason}`),
  );

export function rigButtons(rig, who) {
  const action = (label, verb, more) => ({
    label,
    subject: `rig ${rig.name}`,
    path: pathTo("rigs", rig.name, verb),
    ...more,
  });
  const quarantine = action("Quarantine", "quarantine", {
    asks: {
      heading: `Quarantine rig ${rig.name}?`,
      warnings: ["No run starts on it until it is released. A run that has it goes on."],
      fields: [field("Reason", { name: "reason", required: true })],
      confirm: "Quarantine it",
    },
  });
  const release = action("Release", "release", {
    body: () => ({ quarantine: rig.quarantine, hold: rig.hold?.id }),
    asks: {
      heading: `Release rig ${rig.name}?`,
      warnings: [
        `Its quarantine: ${rig.quarantine}`,
        `You vouch that it has no fault left. ${count(rig.queued, "queued run")} could then start on it.`,
        rig.hold && `This also ends the hold of ${rig.hold.by}.`,
      ],
      confirm: "Release it",
    },
  });
  return buttons(isOperator(who) && (rig.quarantine ? release : quarantine));
}

// `hosts` give the names of the runs.
export function rigTable(rigs, hosts, who, empty) {
  const names = new Map(hosts.flatMap((host) => host.runs.map((run) => [run.id, run.name])));
  const rows = rigs.map((rig) => [
    rig.name,
    badge(rigState(rig)),
    [
      element("p", { class: "title" }, link(rigAddress(rig.name), rig.name)),
      quiet(joined([`on ${rig.host}`, rig.tags.join(", ")])),
    ],
    [rigWords(rig), lines(rig.run && link(runAddress(rig.run), names.get(rig.run) ?? `run ${rig.run}`))],
    rig.queued > 0 && count(rig.queued, "run"),
    rigButtons(rig, who),
  ]);
  return table("rigs", ["State", "Rig", "Details", "Queue", "Actions"], rows, empty);
}

function hostButtons(host, who) {
  const action = (label, verb, asks) => ({
    label,
    subject: `host ${host.name}`,
    path: pathTo("hosts", host.name, verb),
    asks,
  });
  const drain = action("Drain", "drain", {
    heading: `Drain host ${host.name}?`,
    warnings: ["It finishes what it has, takes nothing new and raises no alarm."],
    fields: [field("Reason", { name: "reason", placeholder: "optional" })],
    confirm: "Drain it",
  });
  const undrain =
    host.drained &&
    action("Undrain", "undrain", {
      heading: `Undrain host ${host.name}?`,
      warnings: [`It was ${drainOf(host.drained)}`, "Queued runs may start on its rigs at once."],
      confirm: "Undrain it",
    });
  return buttons(isOperator(who) && (undrain || drain));
}

export function hostTable(hosts, who, empty) {
  const rows = hosts.map((host) => [
    host.name,
    badge(!host.online ? "offline" : host.drained ? "drained" : "online"),
    [
      element("p", { class: "title" }, element("strong", {}, host.name)),
      quiet(joined([`version ${host.version}`, host.tiers.join(", "), host.referees.join(", ")])),
    ],
    lines(
      !host.online && ["last seen ", timeOf(host.last_seen)],
      host.drained && drainOf(host.drained),
      host.inventory_problem && `its new inventory was refused: ${host.inventory_problem}`,
      host.runs.length > 0 && [
        "has ",
        firstOf(
          host.runs.map((run) => link(runAddress(run.id), run.name)),
          5,
          ", ",
        ),
      ],
    ),
    host.rigs.length > 0 && count(host.rigs.length, "rig"),
    hostButtons(host, who),
  ]);
  return table("rigs", ["State", "Host", "Details", "Rigs", "Actions"], rows, empty);
}
