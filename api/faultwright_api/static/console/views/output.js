// What the rig's commands print, as they print it.

import { here } from "../addresses.js";
import { pathTo, read } from "../api.js";
import { element, versioned } from "../dom.js";
import { runFrame } from "../parts/frames.js";
import { pager } from "../parts/tables.js";
import { code, joined, quiet, timeOf } from "../parts/words.js";

// A page is full after this many characters. Each piece counts as a line too.
const PAGE_SIZE = 300000;
const COLOURS = /\x1b\[[0-?]*[ -/]*[@-~]/g;

const commands = [];
let [size, last] = [0, { next: here.get("cursor"), more: true }];

export const show = (who) =>
  runFrame(who, "Output", async ({ id, outcome }) => {
    while (!last.ended && size < PAGE_SIZE) {
      const before = last.next;
      last = await read(pathTo("runs", id, "output"), { after: before });
      last.pieces.forEach(add);
      if (!last.more || last.next === before) break;
    }
    const none = `${outcome ? "The run has no" : "The run has not yet had any"} output of a rig's commands. What the referee printed is in the report.`;
    return [
      await versioned("output", `${last.next}`, () => commands.map(block)),
      !commands.length && quiet(here.has("cursor") ? "There is no more output." : none),
      pager(!last.ended && size >= PAGE_SIZE && last.next),
    ];
  });

// Commands may run side by side, and their numbers start again if the run moves to another rig.
function add(piece) {
  let command = piece.kind !== "began" && commands.findLast((each) => each.number === piece.number);
  if (!command) commands.push((command = { ...piece, text: "", about: [] }));
  if (["out", "err"].includes(piece.kind)) command.text += piece.text;
  else if (piece.kind === "ended") command.ending = piece.text;
  else command.about.push(piece.text);
  size += piece.text.length + 80;
}

// A carriage return redraws its line, as on a terminal.
const drawn = (text) =>
  text
    .replace(COLOURS, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");

function block({ at, step, command, text: printed, about, ending }) {
  return element(
    "div",
    { class: "command" },
    quiet(
      joined([
        timeOf(at, { seconds: true }),
        code(step),
        element("strong", {}, command),
        ...about,
        ending ?? "not ended",
      ]),
    ),
    Boolean(printed) && element("pre", {}, drawn(printed)),
  );
}
