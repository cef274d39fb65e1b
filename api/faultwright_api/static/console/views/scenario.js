// A scenario's history: for each series, what stands out, its plots and its runs.

import { addressOf, here, rigAddress, runAddress } from "../addresses.js";
import { read } from "../api.js";
import { element } from "../dom.js";
import { filter, filters } from "../parts/forms.js";
import { outcomePlot, trendPlot } from "../parts/plots.js";
import { runTable } from "../parts/run_rows.js";
import { pager } from "../parts/tables.js";
import { assignments, clip, count, duration, heading, link, quiet, section, timeOf } from "../parts/words.js";

const [RUNS, SERIES, TRENDS] = [20, 5, 6];

export async function show() {
  const name = here.get("name");
  const form = filters(
    { view: "scenario", name },
    filter("Variable", "var", "KEY=VALUE"),
    filter("Rig", "rig"),
  );
  const top = [
    heading(name),
    quiet(
      "Its history, from the runs that have finished. ",
      link(addressOf("runs", { name }), "All its runs"),
    ),
    form,
  ];
  const skip = Number(here.get("cursor"));
  const wanted = { name, var: here.getAll("var"), rig: here.get("rig"), limit: RUNS, series: SERIES, skip };
  // The service says why there is none, and which variables and rigs there are.
  const history = await read("history", wanted).catch((error) =>
    error.status === 404 ? { none: error.message } : Promise.reject(error),
  );
  if (history.none) return { title: name, content: [top, element("p", {}, history.none)] };
  const later = history.later_series;
  const order = later > 0 && quiet(`Series in trouble come first. ${later} more follow.`);
  return {
    title: name,
    content: [top, history.series.map(seriesOf), order, pager(later > 0 && skip + SERIES)],
  };
}

function seriesOf(series) {
  const { runs, variables, tags, rig, file } = series;
  const where = tags.length ? `on a rig tagged ${tags.join(", ")}` : rig && `on ${rig}`;
  const title =
    [assignments(variables, 60).join(", "), where, file && `(${file})`].filter(Boolean).join(" ") ||
    "Every run";
  const caught = ({ scorecard: card, outcome }) =>
    card?.cases && outcome !== "incomplete" ? (100 * card.caught) / card.cases : undefined;
  return section(
    title,
    findings(series).map(([tone, ...words]) => element("p", { class: `verdict ${tone}` }, words)),
    outcomePlot(runs),
    series.trends.slice(0, TRENDS).map((trend) => timePlot(trend, runs)),
    series.trends.length > TRENDS &&
      quiet(`${count(series.trends.length - TRENDS, "more time")} can be seen with faultwright history.`),
    runs.some((run) => caught(run) >= 0) &&
      trendPlot("Cases caught", runs, caught, (share) => `${Math.floor(share)}%`, { least: 100 }),
    element(
      "details",
      {},
      element("summary", {}, `The ${count(runs.length, "run")}`),
      runTable(runs.toReversed()),
    ),
  );
}

const timeTitle = ({ to, action, arm }) =>
  `time to ${to === "detect" ? to : `${to} after`} ${action}${arm ? ` [${arm}]` : ""}`;

function timePlot(trend, runs) {
  const title = timeTitle(trend);
  const secondsOf = (run) => run.times.find((each) => timeTitle(each) === title)?.seconds;
  return trendPlot(`The ${title}: a median of ${duration(trend.seconds)}`, runs, secondsOf, duration, {
    onset: trend.slowdown?.run,
  });
}

function changed(changes) {
  const words = ({ what, before, after }) =>
    what === "scenario" && before && after
      ? "the scenario or its files were edited"
      : `${what} ${clip(before ?? "unknown", 60)} → ${clip(after ?? "unknown", 60)}`;
  return changes.length
    ? ` Changed then: ${changes.map(words).join("; ")}.`
    : " Nothing that is recorded changed then.";
}

// Each is a tone, and then its words.
function findings({ failing, flaky, suspect_rigs: suspects, trends, runs }) {
  const since = ({ run, at }) => link(runAddress(run), timeOf(at));
  const both =
    flaky &&
    `it passed ${count(flaky.passed.length, "time")} and failed ${count(flaky.failed.length, "time")}`;
  return [
    failing && [
      "failed",
      "Failing since ",
      since(failing),
      `: ${count(failing.failures, "failure")}.`,
      failing.last_passed ? changed(failing.changes) : " None of the runs shown before it passed.",
    ],
    flaky && [
      "incomplete",
      flaky.unknown.length
        ? `Possibly flaky: ${both}, but these may have differed: ${flaky.unknown.join(", ")}.`
        : `Flaky: ${both} on the same versions.`,
    ],
    ...suspects.map(({ rig, failed }) => [
      "incomplete",
      `Suspect rig: it failed ${count(failed.length, "time")} on `,
      link(rigAddress(rig), rig),
      ", and passed on another rig.",
    ]),
    runs.every((run) => run.outcome === "incomplete") && [
      "incomplete",
      "Nothing is known, since every run was incomplete.",
    ],
    ...trends.map(
      ({ slowdown: slow, ...trend }) =>
        slow && [
          "incomplete",
          "Slower since ",
          since(slow),
          `: the ${timeTitle(trend)}, ${duration(slow.before)} → ${duration(slow.after)}.`,
          changed(slow.changes),
        ],
    ),
  ].filter(Boolean);
}
