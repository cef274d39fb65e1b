// A page of runs with its filters, for all runs or for those of one suite or rig.

import { here } from "../addresses.js";
import { read } from "../api.js";
import { asked, filter, filters, statusFilter } from "./forms.js";
import { runTable } from "./run_rows.js";
import { PAGE, pager } from "./tables.js";

const LABELS = {
  label: "Label",
  rig: "Rig",
  submitted_by: "Submitted by",
  name: "Scenario",
  build: "Build",
  finished_since: "Finished since",
};
const ALWAYS_SHOWN = ["label", "rig", "submitted_by"];

// `kept` is the address of the list without any filter, and `within` is what all of its runs have.
export async function runList(kept, within = {}) {
  const names = Object.keys(LABELS).filter((name) => !(name in within || name in kept));
  const page = await read("runs", { ...asked("search", ...names), ...within, order: "latest", limit: PAGE });
  const shown = names.filter((name) => ALWAYS_SHOWN.includes(name) || here.has(name));
  return [
    filters(
      kept,
      filter("Search", "search", "name, id, reason or label"),
      statusFilter(),
      shown.map((name) => filter(LABELS[name], name)),
    ),
    runTable(page.runs, "No run matches."),
    pager(page.next),
  ];
}
