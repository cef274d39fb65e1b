// All rigs.

import { read } from "../api.js";
import { rigTable } from "../parts/equipment.js";
import { heading } from "../parts/words.js";

export async function show(who) {
  const [{ rigs }, { hosts }] = await Promise.all([read("rigs", { queues: "false" }), read("hosts")]);
  return {
    title: "Rigs",
    content: [heading("Rigs"), rigTable(rigs, hosts, who, "No host has offered a rig.")],
  };
}
