// A run's state in words, and tables of runs and of suites.

import { addressOf, rigAddress, runAddress, suiteAddress } from "../addresses.js";
import { element } from "../dom.js";
import { table } from "./tables.js";
import {
  badge,
  buildOf,
  clip,
  code,
  count,
  firstOf,
  joined,
  link,
  quiet,
  timeOf,
  titleOf,
  took,
  withLinks,
} from "./words.js";

export function statusOf(run) {
  if (run.outcome) return run.outcome;
  if (run.host_offline_since) return "stalled";
  return run.stopping ? "stopping" : run.paused?.held ? "paused" : run.state;
}

// What a live run is doing, or why a finished one ended as it did.
export function wordsOf(run, most) {
  if (run.outcome) {
    const failure =
      run.cleanup?.state === "failed" && element("p", { class: "wrong" }, "The restore failed.");
    return [
      element("p", {}, withLinks(clip(run.reason, most))),
      run.scorecard && score(run.scorecard),
      failure,
    ];
  }
  const until = run.paused?.held ? run.paused.until : !run.waiting_for && run.resumes_at;
  const [word, moment] = run.host_offline_since
    ? [", last heard ", run.host_offline_since]
    : [", until ", until];
  return [
    element(
      "p",
      {},
      withLinks(clip(run.doing, most)),
      Boolean(moment) && [word, timeOf(moment, { seconds: true })],
    ),
    run.paused &&
      element(
        "p",
        { class: run.paused.held ? "while-current" : "wrong" },
        run.paused.held
          ? `${run.paused.by} paused it. The rig may be touched.`
          : `${run.paused.by} has asked for a pause. Do not touch the rig yet.`,
      ),
  ];
}

function score(card) {
  const results = ["noticed", "missed", "declined", "incomplete"]
    .filter((result) => card[result])
    .map((result) => `${card[result]} ${result}`);
  return quiet(
    joined(
      [
        `${card.caught} of ${card.cases} caught`,
        ...results,
        card.false_alarms && count(card.false_alarms, "false alarm"),
      ],
      ", ",
    ),
  );
}

// Each one leads to the list of all that have it.
export function labelsOf({ labels }, view, most = Infinity) {
  const all = Object.entries(labels).map((pair) => pair.join("="));
  const chip = (label) =>
    element("a", { class: "chip", href: addressOf(view, { label }), "data-key": label }, clip(label, 60));
  return firstOf(all.map(chip), most, " ");
}

export const placeOf = (run) => (run.rig ? link(rigAddress(run.rig), run.rig) : run.host);

export function runTable(runs, empty, statusCell = (run) => badge(statusOf(run))) {
  const rows = runs.map((run, at) => [
    run.id,
    statusCell(run, at),
    [
      element("p", { class: "title" }, link(runAddress(run.id), titleOf(run))),
      quiet(
        joined([
          code(run.id.slice(0, 8)),
          `by ${run.submitted_by}`,
          buildOf(run),
          run.rejudges && link(runAddress(run.rejudges), "a rejudge of old captures"),
          run.state === "queued" && run.priority && `priority ${run.priority}`,
          run.suite && link(suiteAddress(run.suite), "suite"),
        ]),
        " ",
        labelsOf(run, "runs", 6),
      ),
    ],
    wordsOf(run),
    placeOf(run),
    [
      timeOf(run.finished_at ?? run.started_at ?? run.created_at),
      run.started_at && run.finished_at && quiet(`took ${took(run.started_at, run.finished_at)}`),
    ],
  ]);
  return table("runs", ["Status", "Run", "Details", "Where", "When"], rows, empty);
}

// Only a suite that passed has anything green.
export function countsOf(suite) {
  const words = ["failed", "incomplete", "waiting", "running", "queued", "passed"].filter(
    (word) => suite.counts[word],
  );
  const toned = (word) => (word === "passed" && suite.outcome !== "passed" ? "" : word);
  const linked = (word) =>
    link(
      addressOf("suite", { id: suite.id, status: word }),
      badge(toned(word), `${suite.counts[word]} ${word}`),
    );
  return element("p", { class: "chips" }, joined(words.map(linked), " "));
}

export const rerunOf = ({ reruns, earlier_outcome }) =>
  reruns && [
    "a rerun of ",
    link(suiteAddress(reruns), reruns.slice(0, 8)),
    earlier_outcome !== "passed" && `, after an outcome of ${earlier_outcome}`,
  ];

export function suiteTable(suites, empty) {
  const rows = suites.map((suite) => [
    suite.id,
    badge(suite.outcome ?? suite.state),
    [
      element("p", { class: "title" }, link(suiteAddress(suite.id), suite.name)),
      quiet(
        joined([
          code(suite.id.slice(0, 8)),
          `by ${suite.submitted_by}`,
          buildOf(suite, "not tested by every run"),
          rerunOf(suite),
        ]),
        " ",
        labelsOf(suite, "suites", 6),
      ),
    ],
    countsOf(suite),
    timeOf(suite.created_at),
  ]);
  return table("suites", ["Status", "Suite", "Runs", "Created"], rows, empty);
}
