// The messages at the foot of the window. They lie over the page, so that none moves a button.

import { Refused } from "./api.js";
import { byId, element, patch } from "./dom.js";

const NOTICE_MS = 8000;
const LEAST_MS = 3000;
let noticeTimer;
// The errors that last only while the service is away, each with the time at which it was shown.
const untilBack = new Map();

const say = (box, ...content) => patch(box, content);

export function notice(text) {
  say(byId("problem"));
  say(byId("notice"), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => say(byId("notice")), NOTICE_MS);
}

// `what` names the action and what it was for. A refusal stays until it is dismissed.
export function showFailure(what, error, box = byId("problem")) {
  const refused = error instanceof Refused;
  const dismiss =
    box === byId("problem") && element("button", { type: "button", onclick: () => say(box) }, "Dismiss");
  say(byId("notice"));
  say(box, `${what} ${refused ? "was refused" : "may not have arrived"}: ${error.message}. `, dismiss);
  if (refused) untilBack.delete(box);
  else untilBack.set(box, performance.now());
}

export function serviceIsAway(error, readAt) {
  const stale = readAt ? ` This is how things stood at ${readAt.toLocaleTimeString()}.` : "";
  say(byId("away"), `No news: ${error.message}.${stale} Trying again.`);
}

export function serviceAnswers() {
  say(byId("away"));
  for (const [box, since] of untilBack) {
    if (performance.now() - since > LEAST_MS && untilBack.delete(box)) {
      say(
        box,
        box.closest("dialog") && "The service answers again. If you confirm again, nothing is done twice.",
      );
    }
  }
}
