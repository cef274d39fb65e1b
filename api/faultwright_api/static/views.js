// Each view turns what the API said into the elements of one section.

import { element } from "./dom.js";

const ANSWERS = { landed: "It landed", not_landed: "It did not land", continue: "Continue", abort: "Abort" };
const BADGE_CLASSES = {
  passed: "passed", free: "passed", online: "passed",
  failed: "failed", quarantined: "failed",
  incomplete: "incomplete", offline: "incomplete", waiting: "incomplete", paused: "incomplete",
  running: "running", busy: "running", held: "running",
};

const quiet = (text) => element("p", { class: "quiet" }, text);
const badge = (word) => element("span", { class: `badge ${BADGE_CLASSES[word] ?? "done"}` }, word);
const clip = (text, most = 240) => (text?.length > most ? `${text.slice(0, most - 1)}…` : text);
const place = (run) => run.rig ?? run.host;

function timeOf(moment) {
  const shown = new Date(moment).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return element("time", { datetime: moment, class: "whole" }, shown);
}

const assignments = (run, most) => Object.entries(run.variables ?? {}).map(([key, value]) => `${key}=${clip(value, most)}`);

// The run's name with its first few variables, as in the reports.
export function title(run) {
  const values = assignments(run, 40);
  const more = values.length > 4 ? ` and ${values.length - 4} more` : "";
  return values.length ? `${run.name} [${values.slice(0, 4).join(", ")}${more}]` : run.name;
}

const reportAddress = (id) => `?report=${encodeURIComponent(id)}`;

function reportLink(run) {
  const link = { href: reportAddress(run.id), "data-key": `report ${run.id}` };
  const values = assignments(run);
  return element("a", { ...link, ...(values.length > 4 && { title: values.join("\n") }) }, title(run));
}

// A result is put down to a build only if the rig is known to have held it.
function build({ image, outcome }, lack = "not tested") {
  if (!image) return [];
  const untested = outcome && image.installed === null ? ` (${lack})` : "";
  return ` · build ${clip(image.build, 40) ?? image.sha256.slice(0, 12)}${untested}`;
}

function idAndLinks(run) {
  const address = run.links.temporal_ui;
  const link = { href: address, "data-key": `temporal ${run.id}`, "aria-label": `Temporal UI for run ${run.id}` };
  const temporal = /^https?:\/\//.test(address) ? [" · ", element("a", link, "Temporal UI")] : [];
  const toSuite = { href: reportAddress(run.suite), "data-key": `suite ${run.id}`, "aria-label": `Suite ${run.suite}` };
  const suite = run.suite ? [" · ", element("a", toSuite, "Suite")] : [];
  return element("p", { class: "quiet whole" }, element("code", {}, run.id), build(run), suite, temporal);
}

function table(label, headings, rows, empty) {
  if (!rows.length) return [quiet(empty)];
  const head = element("thead", {}, element("tr", {}, headings.map((text) => element("th", {}, text))));
  const body = rows.map(([key, ...cells]) =>
    element("tr", { "data-key": key }, cells.map((cell) => element("td", {}, cell))));
  const whole = element("table", {}, head, element("tbody", {}, body));
  return [element("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, whole)];
}

const pauseOf = ({ paused }) =>
  paused && element("p", {}, `${paused.held ? "Paused" : "Not safe to touch yet: to be paused"} by ${paused.by} until `, timeOf(paused.until));

const mayDecide = (who, run) =>
  ["operator", "admin"].includes(who.role) ||
  (who.role === "submitter" && who.name === run.submitted_by && run.question.kind === "mismatch");

// A lab host of the first release ends a mismatch's text with this sentence itself.
const IN_PLACE = ". The fault is still in place";
const wordsOf = ({ kind, text }) => (kind === "mismatch" && !text.endsWith(IN_PLACE) ? text + IN_PLACE : text);

export function waiting(runs, who) {
  if (!runs.length) return [quiet("No run is waiting.")];
  return runs.map((run) => {
    const { key, kind, answers, deadline } = run.question;
    const button = (answer) =>
      element("button", { type: "button", value: answer, "data-run": run.id, "data-question": key }, ANSWERS[answer] ?? answer);
    const note = element("label", {}, "Note ", element("input", { maxlength: 2000, placeholder: "optional" }));
    // Keyed by the question, so that a button in focus never comes to answer another one.
    return element(
      "div",
      { class: "phase incomplete", role: "group", "aria-label": `${title(run)}, run ${run.id}`, "data-key": `${run.id} ${key}` },
      element("h3", {}, reportLink(run), place(run) && ` on ${place(run)}`),
      element("p", {}, wordsOf(run.question)),
      pauseOf(run),
      deadline && element("p", { class: "quiet" }, "With no answer by ", timeOf(deadline), ", the run ends incomplete."),
      mayDecide(who, run)
        ? element("div", { class: "answers" }, note, answers.map(button))
        : quiet(`Answering needs the role operator${kind === "mismatch" ? ", or the token that submitted the run" : ""}.`),
      idAndLinks(run),
    );
  });
}

export function live(runs, more) {
  const rows = runs.map((run) => [
    run.id,
    badge(run.paused?.held ? "paused" : run.state),
    [reportLink(run), idAndLinks(run)],
    [run.waiting_for ? `waiting for ${run.waiting_for}` : clip(run.progress), pauseOf(run)],
    place(run),
    timeOf(run.started_at ?? run.created_at),
  ]);
  const shown = table("Live runs", ["State", "Run", "Progress", "Where", "Since"], rows, "Nothing is running or queued.");
  return more ? [...shown, quiet("Older runs are queued too, and not shown.")] : shown;
}

function score(card) {
  const results = ["noticed", "missed", "declined", "incomplete"].filter((result) => card[result]);
  const alarms = card.false_alarms ? [`${card.false_alarms} false alarm${card.false_alarms === 1 ? "" : "s"}`] : [];
  return quiet([`${card.caught} of ${card.cases} caught`, ...results.map((each) => `${card[each]} ${each}`), ...alarms].join(", "));
}

// A night has more runs than the recent results can show, so those may all have passed while it failed.
export function suites(all) {
  const rows = all.map((suite) => [
    suite.id,
    badge(suite.outcome ?? suite.state),
    [
      element("a", { href: reportAddress(suite.id), "data-key": `report ${suite.id}` }, suite.name),
      element("p", { class: "quiet whole" }, element("code", {}, suite.id), build(suite, "not tested by every run"), suite.reruns && ` · a rerun of ${suite.reruns}`),
    ],
    Object.entries(suite.counts).map(([word, number]) => `${number} ${word}`).join(", "),
    timeOf(suite.created_at),
  ]);
  return table("Newest suites", ["Status", "Suite", "Runs", "Created"], rows, "No suite has been submitted.");
}

export function recent(runs) {
  const rows = runs.map((run) => [
    run.id,
    badge(run.outcome),
    [reportLink(run), idAndLinks(run)],
    [
      clip(run.reason),
      run.scorecard && score(run.scorecard),
      run.cleanup?.state === "failed" && element("p", {}, element("strong", {}, "The restore failed.")),
    ],
    place(run),
    timeOf(run.finished_at),
  ]);
  return table("Recent results", ["Outcome", "Run", "Why", "Where", "Finished"], rows, "No run has finished.");
}

export function rigs(found, runs) {
  const named = (id) => reportLink(runs.get(id) ?? { id, name: id });
  const queue = (ids) => [
    ids.length > 0 && element("ol", {}, ids.slice(0, 10).map((id) => element("li", { "data-key": id }, named(id)))),
    ids.length > 10 && `and ${ids.length - 10} more`,
  ];
  const rows = found.map((rig) => [
    rig.name,
    badge(rig.state),
    [rig.name, rig.tags.length > 0 && quiet(rig.tags.join(", "))],
    rig.host,
    [
      rig.host_online === false && rig.state !== "offline" && element("p", {}, "its host is offline"),
      rig.drained && element("p", {}, "its host is drained"),
      rig.run && named(rig.run),
      rig.quarantine && element("p", {}, rig.quarantine),
      rig.hold && element("p", {}, `held by ${rig.hold.by} until `, rig.hold.ended_at ? "its runs have ended" : timeOf(rig.hold.expires)),
      rig.waiting_holds?.length > 0 && element("p", {}, `waiting to hold it: ${rig.waiting_holds.map((hold) => hold.by).join(", ")}`),
      ...rig.elsewhere.map((reason) => element("p", {}, `it ${reason}`)),
      rig.image && element("p", {}, `last image ${rig.image.build ?? rig.image.sha256.slice(0, 12)}`),
    ],
    queue(rig.queue),
  ]);
  return table("Rigs", ["State", "Rig", "Host", "Now", "Queue"], rows, "No host has offered a rig.");
}

export function hosts(found) {
  const rows = found.map((host) => [
    host.name,
    badge(host.online ? "online" : "offline"),
    host.name,
    host.version,
    host.tiers.join(", "),
    host.referees.join(", "),
    timeOf(host.last_seen),
  ]);
  const headings = ["State", "Host", "Version", "Tiers", "Referees", "Last seen"];
  return table("Hosts", headings, rows, "No worker has connected, so no run can start.");
}
