// All suites, newest first.

import { read } from "../api.js";
import { asked, filter, filters, statusFilter } from "../parts/forms.js";
import { suiteTable } from "../parts/run_rows.js";
import { PAGE, pager } from "../parts/tables.js";
import { heading } from "../parts/words.js";

export async function show() {
  const page = await read("suites", { ...asked("search", "label", "submitted_by", "build"), limit: PAGE });
  const form = filters(
    { view: "suites" },
    filter("Search", "search", "name, id, reason or label"),
    statusFilter(),
    filter("Label", "label"),
    filter("Build", "build"),
    filter("Submitted by", "submitted_by"),
  );
  return {
    title: "Suites",
    content: [heading("Suites"), form, suiteTable(page.suites, "No suite matches."), pager(page.next)],
  };
}
