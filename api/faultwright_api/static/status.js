// Signs in, refreshes the page, and sends decisions.
// The token travels only in a header that this script sets, so a request that another site causes has no token.

import { element, patch } from "./dom.js";
import * as views from "./views.js";

const STORED = "faultwright-token";
const REFRESH_MS = 2000;
const TIMEOUT_MS = 15000;
const REPORT_TIMEOUT_MS = 300000; // A suite's report may have thousands of runs.
const RECENT = 20;
const SUITES = 7;
const SECTIONS = ["waiting", "live", "suites", "recent", "rigs", "hosts"];
// `?report=ID` is a link to a run's or a suite's report that holds no token.
const REPORT = new URLSearchParams(location.search).get("report");

const byId = (id) => document.getElementById(id);

// Null when signed out. A reply that comes for an earlier session is dropped.
let activeSession = null;

class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

async function request({ token }, path, body, timeout = TIMEOUT_MS) {
  const reply = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(timeout),
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Refused(reply.status, problem.detail ?? `the service answered ${reply.status}`);
}

const read = async (session, path) => (await request(session, path)).json();
const cause = (error) => (error instanceof Refused ? error.message : "the service cannot be reached");

function signIn(token) {
  clearTimeout(activeSession?.timer);
  activeSession = { token, who: null, runs: new Map(), refreshNumber: 0 };
  setText("problem", "");
  refresh(activeSession);
}

function signOut(problem = "") {
  clearTimeout(activeSession?.timer);
  activeSession = null;
  sessionStorage.removeItem(STORED);
  for (const id of [...SECTIONS, "who", "away", "notice"]) byId(id).replaceChildren();
  setText("problem", problem);
  showSignedIn(false);
  byId("token").focus();
}

function showSignedIn(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("board").hidden = byId("account").hidden = !signedIn;
}

async function refresh(session) {
  const refreshNumber = ++session.refreshNumber;
  const current = () => session === activeSession && refreshNumber === session.refreshNumber;
  clearTimeout(session.timer);
  try {
    if (!session.who) {
      const who = await read(session, "whoami");
      if (!current()) return;
      if (who.role === "worker") throw new Refused(403, "a worker's token cannot read runs");
      sessionStorage.setItem(STORED, session.token);
      if (await showReport(session)) return;
      session.who = who;
    }
    if (!document.hidden || !session.readAt) {
      const found = await fetchStatus(session);
      if (!current()) return;
      show(session, found);
    }
  } catch (error) {
    if (!current()) return;
    if ([401, 403].includes(error.status)) return signOut(`Not signed in: ${error.message}.`);
    const stale = session.readAt ? ` This is how things stood at ${session.readAt.toLocaleTimeString()}.` : "";
    setText("away", `No news: ${cause(error)}.${stale} Trying again.`);
  }
  session.timer = setTimeout(refresh, REFRESH_MS, session);
}

// The report takes the place of this page.
async function showReport(session) {
  if (!REPORT) return false;
  try {
    const path = `${REPORT.startsWith("s") ? "suites" : "runs"}/${encodeURIComponent(REPORT)}/report.html`;
    const text = await (await request(session, path, undefined, REPORT_TIMEOUT_MS)).text();
    const report = new DOMParser().parseFromString(text, "text/html");
    // The report's own security policy is for when it is opened as a file. Here this page's policy applies.
    report.querySelector("meta[http-equiv]")?.remove();
    report.body.prepend(element("nav", { "aria-label": "Service" }, element("p", {}, element("a", { href: "./" }, "Status page"))));
    if (session === activeSession) document.documentElement.replaceWith(report.documentElement);
    return true;
  } catch (error) {
    if (![404, 409, 422].includes(error.status)) throw error;
    setText("problem", `There is no report: ${error.message}`);
    return false;
  }
}

async function allRunsIn(session, state) {
  const runs = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await read(session, `runs?state=${state}&limit=500${cursor && `&cursor=${cursor}`}`);
    runs.push(...page.runs);
    cursor = page.next ?? null;
  }
  return runs;
}

// Runs are listed by state, so that newer ones never push a waiting run off the page.
async function fetchStatus(session) {
  const [queued, running, waiting, finished, { suites }, { rigs }, { hosts }] = await Promise.all([
    read(session, "runs?state=queued&limit=200"),
    allRunsIn(session, "running"),
    allRunsIn(session, "waiting"),
    read(session, `runs?state=finished&limit=${RECENT}`),
    read(session, `suites?limit=${SUITES}`),
    read(session, "rigs"),
    read(session, "hosts"),
  ]);
  const listed = [...running, ...queued.runs.reverse(), ...waiting, ...finished.runs];
  const runs = new Map(listed.map((run) => [run.id, run]));
  // A run is in no list if it moved between two requests, or finished long after it was created.
  const lost = [...session.runs.values()].filter((run) => !runs.has(run.id) && run.state !== "queued");
  for (const run of lost) {
    if (run.state === "finished") runs.set(run.id, run);
    else await read(session, `runs/${run.id}`).then((now) => runs.set(run.id, now), () => {});
  }
  return { runs: [...runs.values()], more: Boolean(queued.next), suites, rigs, hosts };
}

function show(session, { runs, more, suites, rigs, hosts }) {
  const inState = (state) => runs.filter((run) => run.state === state);
  const ended = (run) => Date.parse(run.finished_at);
  const recent = inState("finished").sort((a, b) => ended(b) - ended(a)).slice(0, RECENT);
  const waiting = inState("waiting").filter((run) => run.question);
  const live = [...inState("running"), ...inState("queued")];
  const justFinished = recent.filter((run) => session.runs.has(run.id) && !session.runs.get(run.id).outcome);
  session.runs = new Map([...waiting, ...live, ...recent].map((run) => [run.id, run]));
  session.readAt = new Date();

  const focused = document.activeElement;
  const section = focused.closest("section");
  const signingIn = byId("sign-in").contains(focused);
  patch(byId("waiting"), views.waiting(waiting, session.who));
  patch(byId("live"), views.live(live, more));
  patch(byId("suites"), views.suites(suites));
  patch(byId("recent"), views.recent(recent));
  patch(byId("rigs"), views.rigs(rigs, session.runs));
  patch(byId("hosts"), views.hosts(hosts));
  setText("who", `${session.who.name} (${session.who.role})`);
  setText("away", "");
  const notices = justFinished.map((run) => `${views.title(run)} has finished: ${run.outcome}.`);
  if (notices.length) setText("notice", notices.join(" "));
  showSignedIn(true);
  byId("token").value = "";

  if (signingIn) byId("waiting-title").focus();
  else if (!focused.isConnected) {
    const moved = [...byId("board").querySelectorAll("a")].find((link) => link.dataset.key === focused.dataset.key);
    (moved ?? section?.querySelector("h2"))?.focus({ preventScroll: true });
  }
}

async function decide(session, button) {
  const { run, question } = button.dataset;
  const note = button.parentElement.querySelector("input").value.replace(/\s+/g, " ").trim() || null;
  session.deciding = true;
  const error = await request(session, `runs/${run}/decision`, { decision: button.value, question, note }).then(() => null, (why) => why);
  if (session !== activeSession) return;
  const failure = error instanceof Refused ? "was refused" : "may not have arrived";
  setText("problem", error ? `The decision ${failure}: ${cause(error)}` : "");
  setText("notice", error ? "" : `Recorded for run ${run}: ${button.textContent}.`);
  await refresh(session);
  session.deciding = false;
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  if (/^[ -~]+$/.test(token)) signIn(token);
  else signOut("Not signed in: a token has only printable ASCII characters.");
});
byId("sign-out").addEventListener("click", () => signOut());
byId("waiting").addEventListener("click", ({ target }) => {
  if (target.dataset.question && !activeSession.deciding) decide(activeSession, target);
});
// The browser may bring back a page as it was before its tab signed out.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

byId("for-report").hidden = !REPORT;
const stored = sessionStorage.getItem(STORED);
if (stored) signIn(stored);
else signOut();
