// Shows the view that the address names, and keeps it up to date.
//
// A view is a module with `async show(who)`. That reads what it needs, and returns `{ title, content }`.

import { here } from "./addresses.js";
import { Refused, read } from "./api.js";
import { byId, element, patch, readable } from "./dom.js";
import { serviceAnswers, serviceIsAway } from "./messages.js";
import { untilNextRead } from "./pace.js";
import { guarded } from "./pointer.js";
import { signInAgain, signOut, signedIn } from "./sign_in.js";

const VIEWS = "lab runs suites rigs hosts run output evidence file report suite scenario rig".split(" ");
const MOST_COUNTED = 9;

const name = here.has("report") ? "report" : (here.get("view") ?? "lab");
const view = VIEWS.includes(name) && (await import(`./views/${name}.js`).catch(() => null));
const root = byId("view");
const changesOnPage = new MutationObserver(() => {});
let who, readAt;
let title = "Console";

async function shown() {
  try {
    if (view === null) throw new Refused(404, "its script could not be loaded. Reload the page");
    if (!view) throw new Refused(404, "the console has no such view");
    return await view.show(who);
  } catch (error) {
    if (!(error instanceof Refused) || error.status === 401) throw error;
    const back = element("a", { href: "./" }, "Go to the lab");
    return {
      title: "Not found",
      content: [
        element("h1", { tabindex: -1 }, "This address shows nothing"),
        element("p", {}, error.message),
        back,
      ],
    };
  }
}

// Returns whether anything on the page has changed.
function draw(content) {
  const around = document.activeElement.parentElement?.closest("[tabindex]");
  const focused = document.activeElement;
  const first = !root.hasChildNodes();
  changesOnPage.observe(root, { subtree: true, childList: true, characterData: true });
  guarded(root, () => patch(root, content));
  const changed = changesOnPage.takeRecords().length > 0;
  changesOnPage.disconnect();
  if (first && location.hash) location.replace(location.hash);
  else if (first || !focused.isConnected) {
    (around?.isConnected ? around : root.querySelector("h1")).focus({ preventScroll: true });
  }
  return changed;
}

function showAccount() {
  byId("sections").hidden = byId("account").hidden = !who;
  byId("who").textContent = who ? `${who.name} (${who.role})` : "";
}

function setTitle(news) {
  document.title = readable(`${news ? `(${news}) ` : ""}${title} · Faultwright`);
}

// A tab that is out of sight asks only what its title needs.
async function refresh() {
  who ??= await read("whoami");
  showAccount();
  const waiting = await read("runs", { state: "waiting", limit: MOST_COUNTED });
  let changed = false;
  if (!document.hidden || !readAt) {
    const page = await shown();
    title = page.title;
    changed = draw(page.content);
    readAt = new Date();
  }
  setTitle(waiting.runs.length && `${waiting.runs.length}${waiting.next ? "+" : ""} waiting`);
  serviceAnswers();
  return changed;
}

async function recover(error) {
  if (error.status !== 401) {
    setTitle("no news");
    return serviceIsAway(error, readAt);
  }
  who = null;
  document.querySelector("dialog")?.close();
  for (const box of [root, ...byId("messages").children]) box.replaceChildren();
  showAccount();
  await signInAgain(error);
  location.reload();
}

byId("sign-out").onclick = signOut;
byId("sections")
  .querySelector(name === "lab" ? "a" : `a[href="?view=${CSS.escape(name)}"]`)
  ?.setAttribute("aria-current", "page");
await signedIn();
for (;;) {
  const began = performance.now();
  const changed = await refresh().catch((error) => recover(error).then(() => false));
  await untilNextRead(changed, performance.now() - began);
}
