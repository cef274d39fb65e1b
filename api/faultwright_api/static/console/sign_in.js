// One sign-in serves all tabs. The browser keeps it, and never the token that it came from.

import { STORED, request } from "./api.js";
import { byId } from "./dom.js";
import { notice } from "./messages.js";

let inUse;

// The browser forgets a sign-in even if the service cannot be told.
const endSignIn = () => request("DELETE", "sign-ins/current", { timeout: 3000 }).catch(() => {});

async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Error("a token has only printable ASCII characters");
  const made = await (await request("POST", "sign-ins", { secret })).json();
  if (localStorage.getItem(STORED)) await endSignIn();
  localStorage.setItem(STORED, made.secret);
}

// Returns once the browser has a sign-in: from a code in the address, from before, or from the form.
export async function signedIn() {
  const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    await signIn(code).catch((error) =>
      localStorage.getItem(STORED)
        ? notice(`Your earlier sign-in stays: ${error.message}.`)
        : showRefusal(error),
    );
  }
  if (!localStorage.getItem(STORED)) await askForToken();
  inUse = localStorage.getItem(STORED);
}

export async function signInAgain(why) {
  if (![inUse, null].includes(localStorage.getItem(STORED))) return; // Another tab has signed in since.
  localStorage.removeItem(STORED);
  showRefusal(why);
  await askForToken();
}

function showRefusal(error) {
  byId("refusal").textContent = `Not signed in: ${error.message}.`;
}

function askForToken() {
  const form = byId("sign-in");
  document.title = "Sign in · Faultwright";
  form.hidden = false;
  byId("token").focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      signIn(byId("token").value.trim()).then(() => {
        form.reset();
        form.hidden = true;
        resolve();
      }, showRefusal);
    };
  });
}

export async function signOut() {
  await endSignIn();
  localStorage.removeItem(STORED);
  location.reload();
}

addEventListener("storage", ({ key }) => [STORED, null].includes(key) && location.reload());
addEventListener("hashchange", () => location.hash.startsWith("#sign-in=") && location.reload());
// The browser may bring back a page as it was before signing out.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
