// The lab: first what needs a person, then what is going on.

import { addressOf, here, hereWith } from "../addresses.js";
import { read } from "../api.js";
import { element } from "../dom.js";
import { hostTable, rigTable } from "../parts/equipment.js";
import { questions } from "../parts/questions.js";
import { runTable, suiteTable } from "../parts/run_rows.js";
import { code, count, heading, joined, link, quiet, section } from "../parts/words.js";

const PERIODS = { 24: "24 hours", 72: "3 days", 168: "7 days" };

export async function show(who) {
  const hours = here.get("hours") ?? "24";
  const lab = await read("lab", { hours });
  const { waiting = 0, running = 0, queued = 0 } = lab.counts;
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
        !waiting && quiet("No run waits for a decision."),
        lab.waiting.next && all(waiting, "waiting"),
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
        running > 0 && runTable(lab.running.runs, ""),
        lab.running.next && all(running, "running"),
      ),
      section("Latest suites", suiteTable(lab.suites.suites, "No suite has been submitted.")),
    ],
  };
}

const runsIn = (status) => addressOf("runs", { status });
const all = (number, status) =>
  element("p", {}, link(runsIn(status), `${count(number, "run")} in all: see the whole list`));

// A night in which nothing ran must not look like one in which everything passed.
function notPassed({ counts: { passed = 0, failed = 0, incomplete = 0 }, not_passed: page }, hours) {
  const period = `the last ${PERIODS[hours] ?? `${hours} hours`}`;
  const tally = `In ${period}: ${[
    [failed, "failed"],
    [incomplete, "incomplete"],
    [passed, "passed"],
  ]
    .map(([number, word]) => `${number.toLocaleString()} ${word}`)
    .join(", ")}.`;
  const others = Object.entries(PERIODS)
    .filter(([each]) => each !== hours)
    .map(([each, text]) => link(hereWith({ hours: each }), text));
  return [
    element(
      "p",
      {},
      passed + failed + incomplete ? tally : `No run has finished in ${period}.`,
      element("span", { class: "quiet" }, " Look back ", joined(others, " or "), "."),
    ),
    page.runs.length > 0 && runTable(page.runs),
    page.next && all(failed + incomplete, "not_passed"),
  ];
}
