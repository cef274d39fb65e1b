// The lab: first what needs a person, then what is going on.

import { addressOf, here, hereWith } from "../addresses.js";
import { read } from "../api.js";
import { element } from "../dom.js";
import { hostTable, rigTable } from "../parts/equipment.js";
import { questions } from "../parts/questions.js";
import { runTable, suiteTable } from "../parts/run_rows.js";
import { code, heading, joined, link, quiet, section } from "../parts/words.js";

const OUTCOMES = ["failed", "incomplete", "passed"];
const PERIODS = { 24: "24 hours", 72: "3 days", 168: "7 days" };

export async function show(who) {
  const hours = here.get("hours") ?? "24";
  const lab = await read("lab", { hours });
  const { running = 0, queued = 0 } = lab.counts;
  const troubled = lab.hosts.filter(
    (host) => (!host.online && (!host.drained || host.runs.length)) || host.inventory_problem,
  );
  const rigs = Object.entries(lab.rig_counts)
    .sort()
    .map(([state, number]) => `${number} ${state}`)
    .join(", ");
  return {
    title: "The lab",
    content: [
      heading("The lab"),
      section(
        "Questions",
        questions(lab.waiting.runs, who),
        !lab.waiting.runs.length && quiet("No run waits for a decision."),
        rest(lab, "waiting"),
      ),
      lab.quarantined.length > 0 && section("Quarantined rigs", rigTable(lab.quarantined, lab.hosts, who)),
      troubled.length > 0 && section("Hosts in trouble", hostTable(troubled, who)),
      !lab.hosts.length &&
        section(
          "No lab host",
          element("p", {}, "No run can start until ", code("faultwright worker"), " has connected."),
        ),
      section("Did not pass", notPassed(lab, hours)),
      section(
        "Running",
        quiet(
          joined([
            link(runsIn("running"), `${running.toLocaleString()} running`),
            link(runsIn("queued"), `${queued.toLocaleString()} queued`),
            rigs && link(addressOf("rigs"), `rigs: ${rigs}`),
          ]),
        ),
        lab.running.runs.length > 0 && runTable(lab.running.runs),
        rest(lab, "running"),
      ),
      section("Latest suites", suiteTable(lab.suites.suites, "No suite has been submitted.")),
    ],
  };
}

const runsIn = (status, since) => addressOf("runs", { status, finished_since: since });

// Its address changes with the time, so the link has no key.
function rest(lab, status, since) {
  const words = `All ${lab.counts[status]?.toLocaleString() ?? ""} ${status} runs`;
  return lab[status].next && element("p", {}, element("a", { href: runsIn(status, since) }, words));
}

// A night in which nothing ran must not look like one in which everything passed.
function notPassed(lab, hours) {
  const period = `the last ${PERIODS[hours] ?? `${hours} hours`}`;
  const counts = OUTCOMES.map((outcome) => `${(lab.counts[outcome] ?? 0).toLocaleString()} ${outcome}`);
  const anyFinished = OUTCOMES.some((outcome) => lab.counts[outcome]);
  const tally = anyFinished ? `In ${period}: ${counts.join(", ")}.` : `No run has finished in ${period}.`;
  const others = Object.keys(PERIODS).filter((each) => each !== hours);
  const periods = others.map((each) => link(hereWith({ hours: each }), PERIODS[each]));
  const runs = [...lab.failed.runs, ...lab.incomplete.runs];
  return [
    element("p", {}, tally, element("span", { class: "quiet" }, " Look back ", joined(periods, " or "), ".")),
    runs.length > 0 && runTable(runs),
    ["failed", "incomplete"].map((outcome) => rest(lab, outcome, lab.since)),
  ];
}
