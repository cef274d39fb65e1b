// A run's phases as they happen, its mismatches, and what people did to it.

import { reportAddress } from "../addresses.js";
import { pathTo, read } from "../api.js";
import { element, versioned } from "../dom.js";
import { runFrame } from "../parts/frames.js";
import { rulingButtons } from "../parts/run_actions.js";
import { pageOf, pager, table } from "../parts/tables.js";
import { badge, clip, count, firstOf, link, quiet, section, timeOf, took } from "../parts/words.js";

const MOST_LISTED = 20;

export const show = (who) =>
  runFrame(who, "Phases", ({ id }, version) =>
    versioned("document", version, async () => {
      const run = await read(pathTo("runs", id));
      return [mismatches(run, who), sweep(run), phases(run), incidents(run)];
    }),
  );

function firstLines(lines) {
  const shown = lines.map((line) => element("p", {}, clip(line, 600)));
  return firstOf(shown, 5, "");
}

const mismatchOf = ({ arm, what, expected, observed }) =>
  `${arm ? `[${arm}] ` : ""}${what}: expected ${expected}; observed ${observed}`;

function mismatches(run, who) {
  const inPhases = run.phases
    .filter((phase) => phase.mismatches.length)
    .map((phase) => ({
      title: `phase ${phase.number}`,
      about: { phase: phase.number },
      lines: phase.mismatches.map(mismatchOf),
    }));
  const inCases = (run.scorecard?.results ?? [])
    .filter((each) => each.false_alarm_count || (each.result === "missed" && !each.known))
    .map((each) => {
      const title = `${each.fault} ${each.entity}${each.arm ? ` [${each.arm}]` : ""}`;
      return {
        title,
        about: { case: title },
        lines: [
          `${each.result}${each.detail ? `: ${each.detail}` : ""}`,
          each.false_alarm_count && count(each.false_alarm_count, "false alarm"),
        ],
      };
    });
  const found = [...inPhases, ...inCases];
  const row = ({ title, lines }) => [title, title, firstLines(lines.filter(Boolean))];
  return (
    found.length > 0 &&
    section(
      "Mismatches",
      table("notes", ["In", "What differed"], found.slice(0, MOST_LISTED).map(row)),
      quiet(
        found.length > MOST_LISTED && `These are the first ${MOST_LISTED} of ${found.length}. `,
        link(reportAddress(run.id), "The report"),
        " has what the referee said.",
      ),
      rulingButtons(run, found, who),
    )
  );
}

function sweep({ scorecard: card }) {
  if (!card) return null;
  const words = `${card.cases} of ${count(card.planned, "case")} judged: ${card.caught} caught, ${card.missed} missed, ${card.incomplete} incomplete.`;
  return section("Sweep", element("p", {}, words));
}

// The newest is first. Only a run that reached a verdict has a green phase.
function phases(run) {
  const stateOf = ({ outcome, finished_at }) => {
    if (outcome === "passed") return badge(["passed", "failed"].includes(run.outcome) ? outcome : "", "held");
    if (outcome) return badge(outcome, outcome === "failed" ? "mismatch" : outcome);
    return badge(finished_at ? "done" : "running");
  };
  const faults = Map.groupBy(run.injections, (each) => each.phase);
  const begun = run.phases
    .toReversed()
    .map((phase) => [
      phase.number,
      stateOf(phase),
      [
        element("p", { class: "title" }, `${phase.number}. ${phase.title}`),
        phase.captures.length > 0 && quiet(count(phase.captures.length, "capture")),
      ],
      [
        firstLines((faults.get(phase.number) ?? []).map(faultOf)),
        phase.outcome === "incomplete" && element("p", {}, clip(phase.reason)),
      ],
      [
        timeOf(phase.started_at, { seconds: true }),
        phase.finished_at && quiet(`took ${took(phase.started_at, phase.finished_at)}`),
      ],
    ]);
  const [shown, next] = pageOf(begun);
  const left = run.outcome
    ? run.not_run.reduce((sum, each) => sum + each.last_phase - each.first_phase + 1, 0)
    : (run.provenance?.phases ?? 0) - begun.length;
  return (
    (begun.length > 0 || !run.scorecard) &&
    section(
      "Phases",
      left > 0 &&
        element(
          "p",
          {},
          `${count(left, begun.length ? "more phase" : "phase")} ${run.outcome ? "never ran" : "to come"}.`,
        ),
      table(
        "phases",
        ["State", "Phase", "Details", "Began"],
        shown,
        run.outcome ? "No phase began." : "No phase has begun.",
      ),
      pager(next),
    )
  );
}

const faultOf = ({ description, state, undone_at }) =>
  `${description}: ${state.replace("_", " ")}${undone_at ? ", and undone" : ""}`;

function incidents(run) {
  const all = [
    ...run.incidents.map(({ at, type, message }) => ({
      at,
      message: type === "waiting" ? `it asked: ${message}` : message,
    })),
    ...run.decisions.map(({ at, by, decision, note }) => ({
      at,
      message: `${by} answered ${decision.replace("_", " ")}${note ? `: ${note}` : ""}`,
    })),
    ...run.rulings.map((each) => ({
      at: each.at,
      message: `${each.by} ruled ${each.case ?? `phase ${each.phase}`} ${each.ruling.replace("false_", "a false ")}: ${each.reason}`,
    })),
  ].sort((a, b) => Date.parse(b.at) - Date.parse(a.at));
  const rows = all.slice(0, 100).map(({ at, message }) => [at, timeOf(at, { seconds: true }), message]);
  return (
    all.length > 0 &&
    section(
      "Incidents, answers and rulings",
      table("notes", ["When", "What"], rows),
      all.length > rows.length && quiet(`These are the newest 100 of ${all.length}.`),
    )
  );
}
