// Signs in, keeps the page fresh, and sends decisions.
// The token travels only in a header that this script sets, so another site's requests carry nothing.

import { patch } from "./dom.js";
import * as views from "./views.js";

const STORED = "faultwright-token";
const REFRESH_MS = 2000;
const PATIENCE_MS = 15000;
const RECENT = 20;
const SECTIONS = ["waiting", "live", "recent", "rigs", "hosts"];

const byId = (id) => document.getElementById(id);

// Null when signed out. A reply that comes for an earlier session is dropped.
let session = null;

class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

async function ask({ token }, path, body) {
  const reply = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw new Refused(reply.status, problem.detail ?? `the service answered ${reply.status}`);
}

const read = async (own, path) => (await ask(own, path)).json();
const cause = (error) => (error instanceof Refused ? error.message : "the service cannot be reached");

function signIn(token) {
  clearTimeout(session?.timer);
  session = { token, who: null, runs: new Map(), turn: 0 };
  say("problem", "");
  refresh(session);
}

function signOut(problem = "") {
  clearTimeout(session?.timer);
  session = null;
  sessionStorage.removeItem(STORED);
  for (const id of [...SECTIONS, "who", "away", "notice"]) byId(id).replaceChildren();
  say("problem", problem);
  showSignedIn(false);
  byId("token").focus();
}

function showSignedIn(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("board").hidden = byId("account").hidden = !signedIn;
}

async function refresh(own) {
  const turn = ++own.turn;
  const current = () => own === session && turn === own.turn;
  clearTimeout(own.timer);
  try {
    if (!own.who) {
      const who = await read(own, "whoami");
      if (!current()) return;
      if (who.role === "worker") throw new Refused(403, "a worker's token cannot read runs");
      sessionStorage.setItem(STORED, own.token);
      if (await showReport(own)) return;
      own.who = who;
    }
    if (!document.hidden || !own.read) {
      const found = await gather(own);
      if (!current()) return;
      show(own, found);
    }
  } catch (error) {
    if (!current()) return;
    if ([401, 403].includes(error.status)) return signOut(`Not signed in: ${error.message}.`);
    const stale = own.read ? ` This is how things stood at ${own.read.toLocaleTimeString()}.` : "";
    say("away", `No news: ${cause(error)}.${stale} Trying again.`);
  }
  own.timer = setTimeout(refresh, REFRESH_MS, own);
}

// `?report=RUN` is a link that holds no token. The report takes the place of this page.
async function showReport(own) {
  const run = new URLSearchParams(location.search).get("report");
  if (!run) return false;
  try {
    const text = await (await ask(own, `runs/${encodeURIComponent(run)}/report.html`)).text();
    const report = new DOMParser().parseFromString(text, "text/html");
    // Its own policy is for when it is a file. Ours covers it here.
    report.querySelector("meta[http-equiv]")?.remove();
    if (own === session) document.documentElement.replaceWith(report.documentElement);
    return true;
  } catch (error) {
    if (![404, 409, 422].includes(error.status)) throw error;
    say("problem", `There is no report: ${error.message}`);
    return false;
  }
}

async function every(own, state) {
  const runs = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await read(own, `runs?state=${state}&limit=500${cursor && `&cursor=${cursor}`}`);
    runs.push(...page.runs);
    cursor = page.next ?? null;
  }
  return runs;
}

// Runs are listed by state, so that newer ones never push a waiting run off the page.
async function gather(own) {
  const [queued, running, waiting, finished, { rigs }, { hosts }] = await Promise.all([
    read(own, "runs?state=queued&limit=200"),
    every(own, "running"),
    every(own, "waiting"),
    read(own, `runs?state=finished&limit=${RECENT}`),
    read(own, "rigs"),
    read(own, "hosts"),
  ]);
  const listed = [...running, ...queued.runs.reverse(), ...waiting, ...finished.runs];
  const runs = new Map(listed.map((run) => [run.id, run]));
  // A run is in no list if it moved between two requests, or finished long after it was created.
  const lost = [...own.runs.values()].filter((run) => !runs.has(run.id) && run.state !== "queued");
  for (const run of lost) {
    if (run.state === "finished") runs.set(run.id, run);
    else await read(own, `runs/${run.id}`).then((now) => runs.set(run.id, now), () => {});
  }
  return { runs: [...runs.values()], more: Boolean(queued.next), rigs, hosts };
}

function show(own, { runs, more, rigs, hosts }) {
  const inState = (state) => runs.filter((run) => run.state === state);
  const ended = (run) => Date.parse(run.finished_at);
  const recent = inState("finished").sort((a, b) => ended(b) - ended(a)).slice(0, RECENT);
  const waiting = inState("waiting").filter((run) => run.question);
  const live = [...inState("running"), ...inState("queued")];
  const news = recent.filter((run) => own.runs.has(run.id) && !own.runs.get(run.id).outcome);
  own.runs = new Map([...waiting, ...live, ...recent].map((run) => [run.id, run]));
  own.read = new Date();

  const focused = document.activeElement;
  const section = focused.closest("section");
  const signingIn = byId("sign-in").contains(focused);
  patch(byId("waiting"), views.waiting(waiting, ["operator", "admin"].includes(own.who.role)));
  patch(byId("live"), views.live(live, more));
  patch(byId("recent"), views.recent(recent));
  patch(byId("rigs"), views.rigs(rigs, own.runs));
  patch(byId("hosts"), views.hosts(hosts));
  say("who", `${own.who.name} (${own.who.role})`);
  say("away", "");
  if (news.length) say("notice", news.map((run) => `${run.name} has finished: ${run.outcome}.`).join(" "));
  showSignedIn(true);
  byId("token").value = "";

  if (signingIn) byId("waiting-title").focus();
  else if (!focused.isConnected) {
    const moved = [...byId("board").querySelectorAll("a")].find((link) => link.dataset.key === focused.dataset.key);
    (moved ?? section?.querySelector("h2"))?.focus({ preventScroll: true });
  }
}

async function decide(own, button) {
  const { run, question } = button.dataset;
  const note = button.parentElement.querySelector("input").value.replace(/\s+/g, " ").trim() || null;
  own.deciding = true;
  const error = await ask(own, `runs/${run}/decision`, { decision: button.value, question, note }).then(() => null, (why) => why);
  if (own !== session) return;
  const failure = error instanceof Refused ? "was refused" : "may not have arrived";
  say("problem", error ? `The decision ${failure}: ${cause(error)}` : "");
  say("notice", error ? "" : `Recorded for run ${run}: ${button.textContent}.`);
  await refresh(own);
  own.deciding = false;
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  if (/^[ -~]+$/.test(token)) signIn(token);
  else signOut("Not signed in: a token has only printable ASCII characters.");
});
byId("sign-out").addEventListener("click", () => signOut());
byId("waiting").addEventListener("click", ({ target }) => {
  if (target.dataset.question && !session.deciding) decide(session, target);
});
// The browser may bring back a page as it was before its tab signed out.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const stored = sessionStorage.getItem(STORED);
if (stored) signIn(stored);
else signOut();
