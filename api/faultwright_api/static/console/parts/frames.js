// What all the views of one run, or of one suite, have at their top.

import { addressOf, here, reportAddress, runAddress, suiteAddress } from "../addresses.js";
import { Refused, pathTo, read } from "../api.js";
import { element } from "../dom.js";
import { changes } from "../pace.js";
import { questions } from "./questions.js";
import { runButtons, suiteButtons } from "./run_actions.js";
import { countsOf, labelsOf, placeOf, rerunOf, statusOf, wordsOf } from "./run_rows.js";
import {
  TITLED_VARIABLES,
  assignments,
  badge,
  buildOf,
  code,
  heading,
  joined,
  link,
  quiet,
  timeOf,
  titleOf,
  toneOf,
} from "./words.js";

const WORKING_MS = 10000;

// `body` gets the summary, and a version that changes whenever the whole document may have.
async function framed(kind, current, body, describe) {
  const id = here.get("report") ?? here.get("id");
  if (!id) throw new Refused(404, "the address has no id");
  const summary = await read(pathTo(kind, id, "summary"));
  const working = summary.state === "running" && !summary.resumes_at && !summary.paused?.held;
  const version = JSON.stringify([summary, changes, working && Math.floor(Date.now() / WORKING_MS)]);
  const { title, status, actions, about, asking, state, tabs } = await describe(summary);
  const content = await body(summary, version);
  const tab = ([text, href]) => element("a", { href, "aria-current": text === current && "page" }, text);
  return {
    title,
    content: [
      element("div", { class: "top" }, heading(badge(status), " ", title), actions),
      quiet(
        joined([code(summary.id), [`by ${summary.submitted_by}, `, timeOf(summary.created_at)], ...about]),
      ),
      element("p", { class: "chips" }, labelsOf(summary, kind)),
      asking,
      element("nav", { class: "tabs", "aria-label": "Its views" }, Object.entries(tabs).map(tab)),
      // A report begins with the state itself.
      current !== "Report" &&
        state &&
        element("div", { class: `verdict ${toneOf(status)}`, "data-key": "state" }, state),
      content,
    ],
  };
}

function rerunAs(ids, address) {
  const links = ids.map((id) => link(address(id), id.slice(0, 8)));
  return ids.length > 0 && ["rerun as ", joined(links, ", ")];
}

export const runFrame = (who, current, body) =>
  framed("runs", current, body, async (run) => ({
    title: titleOf(run),
    status: statusOf(run),
    actions: runButtons(run, who),
    about: [
      placeOf(run) && ["on ", placeOf(run)],
      buildOf(run),
      Object.keys(run.variables).length > TITLED_VARIABLES && assignments(run.variables, 200).join(", "),
      run.suite && link(suiteAddress(run.suite), "Its suite"),
      run.rejudges && ["a rejudge of ", link(runAddress(run.rejudges), run.rejudges)],
      run.outcome &&
        rerunAs(
          (await read("runs", { label: `reruns=${run.id}`, limit: 5 })).runs.map(({ id }) => id),
          runAddress,
        ),
      link(addressOf("scenario", { name: run.name, var: assignments(run.variables, Infinity) }), "History"),
      /^https?:\/\//.test(run.links.temporal_ui) && link(run.links.temporal_ui, "Temporal UI"),
    ],
    asking: questions([run], who),
    state: statusOf(run) !== "waiting" && wordsOf(run, Infinity),
    tabs: {
      Phases: runAddress(run.id),
      Output: addressOf("output", { id: run.id }),
      Report: reportAddress(run.id),
      Evidence: addressOf("evidence", { id: run.id }),
    },
  }));

export const suiteFrame = (who, current, body) =>
  framed("suites", current, body, (suite) => ({
    title: suite.name,
    status: suite.outcome ?? suite.state,
    actions: suiteButtons(suite, who),
    about: [
      buildOf(suite, "not tested by every run"),
      suite.cancelled_by && `cancelled by ${suite.cancelled_by}`,
      rerunOf(suite),
      rerunAs(suite.rerun_by, suiteAddress),
    ],
    state: [suite.reason && element("p", {}, suite.reason), countsOf(suite)],
    tabs: { Runs: suiteAddress(suite.id), Report: reportAddress(suite.id) },
  }));
