// Plots of a series of runs, oldest on the left. Places are percentages, so the text keeps its size on a phone.

import { runAddress } from "../addresses.js";
import { element } from "../dom.js";
import { toneOf, when } from "./words.js";

const SIGNS = { passed: "✓", failed: "✕", incomplete: "?" };
const [TOP, BOTTOM] = [12, 92];

const across = (at, runs) => `${(100 * (at + 0.5)) / runs.length}%`;

// One mark for each run, which leads to it.
export function outcomePlot(runs) {
  const mark = (run) => {
    const label = `${run.outcome}, ${when(run.created_at)}`;
    return element(
      "a",
      {
        href: runAddress(run.id),
        class: toneOf(run.outcome),
        title: label,
        "aria-label": label,
        "data-key": run.id,
      },
      SIGNS[run.outcome],
    );
  };
  return element(
    "figure",
    { class: "plot" },
    element("figcaption", {}, "Outcomes"),
    element("div", { class: "marks" }, runs.map(mark)),
    dates(runs),
  );
}

// `valueOf` gives a run's number, or undefined. The scale starts at zero, so a small change looks small.
// A line joins only neighbours, and `onset` is the id of a run that is pointed out.
export function trendPlot(caption, runs, valueOf, inWords, { onset, least = 0 } = {}) {
  const values = runs.map(valueOf);
  const most = Math.max(least, ...values.filter(Number.isFinite)) || 1;
  const up = (value) => BOTTOM - ((BOTTOM - TOP) * value) / most;
  const level = (value) =>
    element("line", { class: "grid", x1: 0, x2: "100%", y1: up(value), y2: up(value) });
  const point = (value, at) => [
    at > 0 &&
      Number.isFinite(values[at - 1]) &&
      element("line", {
        class: "trend",
        x1: across(at - 1, runs),
        y1: up(values[at - 1]),
        x2: across(at, runs),
        y2: up(value),
      }),
    runs[at].id === onset &&
      element("line", {
        class: "moment incomplete",
        x1: across(at, runs),
        x2: across(at, runs),
        y1: TOP,
        y2: BOTTOM,
      }),
    element(
      "circle",
      { class: "trend", cx: across(at, runs), cy: up(value), r: 3.5 },
      element("title", {}, `${inWords(value)}, ${when(runs[at].created_at)}`),
    ),
  ];
  const scale = [most, 0].map((value) =>
    element("text", { x: -6, y: up(value) + 4, "text-anchor": "end" }, inWords(value)),
  );
  const label = `Oldest first: ${values.map((value) => (Number.isFinite(value) ? inWords(value) : "none")).join(", ")}`;
  const points = values.map((value, at) => Number.isFinite(value) && point(value, at));
  return element(
    "figure",
    { class: "plot" },
    element("figcaption", {}, caption),
    element(
      "svg",
      { height: BOTTOM + 8, role: "img", "aria-label": label },
      level(0),
      level(most),
      scale,
      points,
    ),
    dates(runs),
  );
}

const dates = (runs) =>
  element(
    "p",
    { class: "dates quiet" },
    [...new Set([runs[0], runs.at(-1)])].map((run) => element("span", {}, when(run.created_at))),
  );
