// The questions that runs ask, with their answers.

import { runAddress } from "../addresses.js";
import { oneLine } from "../dialog.js";
import { byId, element } from "../dom.js";
import { button, isOperator, speaksFor } from "./acting.js";
import { field } from "./forms.js";
import { named, onRun, pauseWarning } from "./run_actions.js";
import { badge, link, quiet, timeOf, titleOf } from "./words.js";

// Each answer's label, and what its dialog warns of. `continue` only does what the question asked for.
const ANSWERS = {
  continue: ["Continue"],
  landed: ["It landed", "You vouch that it took effect on the rig. The run goes on, and judges by that."],
  not_landed: ["It did not land", "It will be tried once more. If it did land, the rig gets it twice."],
  abort: ["Abort", "The run takes back its faults and ends. It cannot be resumed."],
};
// A lab host of the first release ends a mismatch's text with this sentence itself.
const IN_PLACE = ". The fault is still in place";

// In the order in which this page first saw them.
const cards = new Map();

// A new question goes last, and a closed one keeps its place while the person is at the list.
// So no button takes the place of another.
export function questions(runs, who) {
  const open = new Map(
    runs.filter((run) => run.question).map((run) => [`${run.id} ${run.question.key}`, run]),
  );
  for (const [key, run] of [...open].reverse()) cards.set(key, run);
  const inUse = document.querySelector("#questions:hover, #questions :focus-visible, dialog");
  for (const key of cards.keys()) if (!open.has(key) && !inUse) cards.delete(key);
  const shown = [...cards].map(([key, run]) => card(key, run, who, !open.has(key)));
  return element("div", { id: "questions", "data-key": "questions" }, shown);
}

function card(key, run, who, closed) {
  const { kind, text, answers, deadline } = run.question;
  const words = kind === "mismatch" && !text.endsWith(IN_PLACE) ? text + IN_PLACE : text;
  const mayAnswer = kind === "mismatch" ? speaksFor(who, run.submitted_by) : isOperator(who);
  const noteId = `note-${encodeURIComponent(key)}`;

  function answer(decision) {
    const [label = decision, warning] = ANSWERS[decision] ?? [];
    return onRun(run, "decision", {
      label,
      closed,
      body: () => ({ decision, question: run.question.key, note: oneLine(byId(noteId).value) || null }),
      asks: warning && {
        heading: `Answer “${label}” for ${named(run)}?`,
        warnings: [words, warning, pauseWarning(run)],
        confirm: label,
      },
    });
  }

  return element(
    "div",
    { class: closed ? "done" : "incomplete", role: "group", "aria-label": named(run), "data-key": key },
    element(
      "p",
      {},
      badge(closed ? "closed" : "waiting"),
      " ",
      element("strong", {}, link(runAddress(run.id), titleOf(run)), ` on ${run.rig ?? run.host}`),
    ),
    element("p", { class: "asked" }, words),
    mayAnswer
      ? element(
          "div",
          { class: "buttons" },
          answers.map(answer).map(button),
          field("Note", { id: noteId, placeholder: "optional" }),
        )
      : quiet(
          `Answering needs the role operator${kind === "mismatch" ? ", or the token that submitted the run" : ""}.`,
        ),
    element(
      "p",
      { class: "quiet while-open" },
      deadline && ["With no answer by ", timeOf(deadline), ", the run ends incomplete. "],
      pauseWarning(run),
    ),
  );
}
