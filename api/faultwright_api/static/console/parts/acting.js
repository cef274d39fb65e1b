// The buttons that change something, and who gets them. The service checks each role again.

import { request } from "../api.js";
import { ask } from "../dialog.js";
import { element } from "../dom.js";
import { notice, showFailure } from "../messages.js";
import { changeWasMade } from "../pace.js";

export const isOperator = (who) => ["operator", "admin"].includes(who.role);
export const maySubmit = (who) => isOperator(who) || who.role === "submitter";
export const speaksFor = (who, name) => isOperator(who) || (maySubmit(who) && who.name === name);

const sending = new Set();

// An action has a `label`, the `subject` that messages name, and the `path` that it is posted to. It may have:
// `asks`, what `ask` takes; `body`, from the dialog's values; `opens`, the address of what it made, from its
// id; and `closed`, if it can no longer be taken.
export function button(action) {
  function press() {
    if (action.closed) return;
    if (action.asks) ask(action.asks, (values, box) => send(action, values, box));
    else send(action, {});
  }
  const attributes = {
    type: "button",
    class: "acts",
    "data-key": action.label,
    "aria-disabled": Boolean(action.closed),
  };
  return element("button", { ...attributes, onclick: press }, action.label);
}

export const buttons = (...actions) =>
  element("div", { class: "buttons", tabindex: -1 }, actions.filter(Boolean).map(button));

async function send({ label, subject, path, body = (typed) => typed, opens }, values, box) {
  if (sending.has(path)) return false;
  sending.add(path);
  const what = `“${label}” for ${subject}`;
  try {
    const reply = await (opens ? postOnce : post)(path, body(values));
    await reply.body.cancel();
    if (opens) location.assign(opens(reply.headers.get("location").split("/").at(-1)));
    notice(`${what} is recorded.`);
    return true;
  } catch (error) {
    showFailure(what, error, box?.isConnected ? box : undefined);
    return false;
  } finally {
    sending.delete(path);
    changeWasMade();
  }
}

const post = (path, body, headers) => request("POST", path, { body, headers, timeout: 60000 });

// The browser keeps the key until the service has confirmed it. So after a lost answer, even a reload or
// another tab starts nothing more.
async function postOnce(path, body) {
  const stored = `faultwright-unconfirmed ${path} ${JSON.stringify(body)}`;
  const key = localStorage.getItem(stored) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  localStorage.setItem(stored, key);
  const reply = await post(path, body, { "idempotency-key": key }).catch((error) => {
    if (error.status === 422) localStorage.removeItem(stored);
    throw error;
  });
  localStorage.removeItem(stored);
  return reply;
}
