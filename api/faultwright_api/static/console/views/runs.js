// All runs. The one that finished or was submitted last comes first.

import { runList } from "../parts/run_list.js";
import { heading } from "../parts/words.js";

export async function show() {
  return { title: "Runs", content: [heading("Runs"), await runList({ view: "runs" })] };
}
