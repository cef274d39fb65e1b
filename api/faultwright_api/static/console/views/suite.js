// A suite, with a page of its runs.

import { suiteFrame } from "../parts/frames.js";
import { runList } from "../parts/run_list.js";

export const show = (who) =>
  suiteFrame(who, "Runs", ({ id }) => runList({ view: "suite", id }, { suite: id }));
