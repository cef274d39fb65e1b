// What people can do to a run or a suite.

import { runAddress, suiteAddress } from "../addresses.js";
import { pathTo, queryOf } from "../api.js";
import { buttons, isOperator, maySubmit, speaksFor } from "./acting.js";
import { choice, field } from "./forms.js";
import { count, timeOf, titleOf } from "./words.js";

export const named = (run) => `${titleOf(run)}${run.rig ? ` on ${run.rig}` : ""} (run ${run.id})`;

// The service refuses the action if the run has a pause that this page had not shown.
export function onRun(run, verb, action) {
  const seen = !run.outcome && (run.paused?.until ?? "none");
  return { subject: named(run), path: pathTo("runs", run.id, verb) + queryOf({ if_pause: seen }), ...action };
}

// Someone may have their hands on the rig of a paused run.
export const pauseWarning = ({ paused }) =>
  paused && [`${paused.by} paused it until `, timeOf(paused.until), ", and may be working on the rig."];

export function runButtons(run, who) {
  const steers = !run.outcome && !run.stopping && speaksFor(who, run.submitted_by);
  const pauses = steers && run.state !== "queued" && (!run.paused || speaksFor(who, run.paused.by));
  return buttons(
    pauses && pause(run),
    pauses && run.paused && unpause(run),
    steers && cancel(run),
    run.outcome && maySubmit(who) && rerun(run),
  );
}

const cancel = (run) =>
  onRun(run, "cancel", {
    label: "Cancel",
    asks: {
      heading: `Cancel ${named(run)}?`,
      warnings: ["It takes back its faults and ends incomplete. It cannot be resumed.", pauseWarning(run)],
      confirm: "Cancel the run",
    },
  });

const pause = (run) =>
  onRun(run, "pause", {
    label: run.paused ? "Pause anew" : "Pause",
    asks: {
      heading: `Pause ${named(run)}?`,
      warnings: [
        "Touch the rig only once the run shows as paused. If the pause runs out, the run is stopped and its rig is quarantined.",
        pauseWarning(run),
      ],
      fields: [field("For how long, up to 24h", { name: "for", value: "2h", required: true })],
      confirm: "Pause the run",
    },
  });

const unpause = (run) =>
  onRun(run, "unpause", {
    label: "Unpause",
    asks: {
      heading: `Let ${named(run)} go on?`,
      warnings: ["It will use the rig again at once.", pauseWarning(run)],
      confirm: "Let it go on",
    },
  });

const rerun = (run) =>
  onRun(run, "rerun", {
    label: "Rerun",
    opens: runAddress,
    asks: {
      heading: `Rerun ${named(run)}?`,
      warnings: [
        run.rejudges
          ? `This is a rejudge. A new run grades the captures of run ${run.rejudges} again, and tests no rig.`
          : "A new run takes the same scenario, and injects its faults anew.",
        "This run keeps its result.",
      ],
      confirm: "Start the rerun",
    },
  });

// Each of `mismatches` has its `title`, and `about`: what names it to the service.
export function rulingButtons(run, mismatches, who) {
  const fields = [
    choice(
      "Mismatch",
      "about",
      mismatches.map(({ title, about }) => [JSON.stringify(about), title]),
    ),
    choice("Ruling", "ruling", [
      ["real", "Real"],
      ["false_positive", "A false positive"],
    ]),
    field("Reason", { name: "reason", required: true }),
  ];
  const ruling = onRun(run, "rulings", {
    label: "Record a ruling",
    body: ({ about, ...values }) => ({ ...JSON.parse(about), ...values }),
    asks: {
      heading: `Rule on ${named(run)}`,
      warnings: ["A ruling cannot be deleted, and does not change the outcome."],
      fields,
      confirm: "Record it",
    },
  });
  return buttons(isOperator(who) && ruling);
}

export function suiteButtons(suite, who) {
  const subject = `${suite.name} (suite ${suite.id})`;
  const { passed = 0, failed = 0, incomplete = 0 } = suite.counts;
  const again = (label, runs, onlyFailed) => ({
    label,
    subject,
    path: pathTo("suites", suite.id, "rerun"),
    body: () => ({ failed: onlyFailed }),
    opens: suiteAddress,
    asks: {
      heading: `Rerun ${count(runs, "run")} of ${subject}?`,
      warnings: ["A new suite injects their faults anew. This suite keeps its result."],
      confirm: "Start the rerun",
    },
  });
  const cancelAll = {
    label: "Cancel",
    subject,
    path: pathTo("suites", suite.id, "cancel"),
    asks: {
      heading: `Cancel ${subject}?`,
      warnings: [
        "Each run that has not finished takes back its faults and ends incomplete, even if it is paused.",
      ],
      confirm: "Cancel the suite",
    },
  };
  const reruns = suite.outcome && maySubmit(who);
  return buttons(
    !suite.outcome && !suite.cancelled_by && speaksFor(who, suite.submitted_by) && cancelAll,
    reruns && failed + incomplete > 0 && again("Rerun what did not pass", failed + incomplete, true),
    reruns && passed > 0 && again("Rerun all", passed + failed + incomplete, false),
  );
}
