// All lab hosts.

import { read } from "../api.js";
import { hostTable } from "../parts/equipment.js";
import { heading } from "../parts/words.js";

export async function show(who) {
  const { hosts } = await read("hosts");
  return {
    title: "Hosts",
    content: [heading("Hosts"), hostTable(hosts, who, "No worker has connected, so no run can start.")],
  };
}
