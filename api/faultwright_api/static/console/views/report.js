// A run's or a suite's report, as the service writes it.

import { here } from "../addresses.js";
import { download, pathTo } from "../api.js";
import { versioned } from "../dom.js";
import { runFrame, suiteFrame } from "../parts/frames.js";

export function show(who) {
  const [kind, frame] = here.get("report").startsWith("s") ? ["suites", suiteFrame] : ["runs", runFrame];
  return frame(who, "Report", ({ id, outcome, counts }, version) =>
    // A suite's report may have thousands of runs, so it is read again only when one of them moves on.
    versioned("report", counts ? JSON.stringify([outcome, counts]) : version, async () => {
      const text = await (await download(pathTo(kind, id, "report.html"))).text();
      const report = new DOMParser().parseFromString(text, "text/html").querySelector("main");
      report.querySelector("h1").remove();
      return [...report.childNodes];
    }),
  );
}
