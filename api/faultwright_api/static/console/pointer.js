// Keeps a click or a key from reaching a button that the person did not aim at.

const DEAF_MS = 800;
const ACTING = "button.acts";

// Calls `draw`. A button that it moves, or adds to a page that was drawn already, takes no click for a moment.
export function guarded(root, draw) {
  const placeOf = (button) => JSON.stringify(button.getBoundingClientRect());
  const first = !root.hasChildNodes();
  const before = new Map([...root.querySelectorAll(ACTING)].map((button) => [button, placeOf(button)]));
  draw();
  for (const button of first ? [] : root.querySelectorAll(ACTING)) {
    if (before.get(button) !== placeOf(button)) button.animate({ pointerEvents: ["none", "none"] }, DEAF_MS);
  }
}

// The second click of a double click, and a key that is held down, press nothing.
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}
addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("button") && swallow(event),
  true,
);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && swallow(event), true);
