// Decides when the page reads again: soon after a change, and seldom while nothing happens.

const SOONEST_MS = 1500;
const IDLE_MS = 10000;
const HIDDEN_MS = 30000;
// A view that is slow to read takes at most this share of the time.
const MOST_BUSY = 0.1;

let pause = SOONEST_MS;
let hurried = false;
let wake = () => {};

// How often the person has changed something. What was read before that may be out of date.
export let changes = 0;

export function changeWasMade() {
  changes += 1;
  readNow();
}

function readNow() {
  hurried = true;
  wake();
}

export async function untilNextRead(changed, tookMs) {
  pause = changed ? SOONEST_MS : Math.min(2 * pause, IDLE_MS);
  if (!hurried) {
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(
        resolve,
        document.hidden ? HIDDEN_MS : Math.max(pause, Math.min(tookMs / MOST_BUSY, HIDDEN_MS)),
      );
    });
  }
  if (hurried) pause = SOONEST_MS;
  hurried = false;
}

document.addEventListener("visibilitychange", () => document.hidden || readNow());
addEventListener("online", readNow);
