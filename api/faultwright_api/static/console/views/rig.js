// A rig: what has it, its queue in order, and its past runs.

import { here } from "../addresses.js";
import { pathTo, read } from "../api.js";
import { element } from "../dom.js";
import { rigButtons, rigState, rigWords } from "../parts/equipment.js";
import { runList } from "../parts/run_list.js";
import { runTable } from "../parts/run_rows.js";
import { pager } from "../parts/tables.js";
import { badge, buildOf, count, facts, heading, quiet, section, toneOf } from "../parts/words.js";

const QUEUE_PAGE = 20;

export async function show(who) {
  const name = here.get("name") ?? "";
  const start = here.get("queue");
  const { rig, running, runs, next } = await read(pathTo("rigs", name, "queue"), {
    cursor: start,
    limit: QUEUE_PAGE,
  });
  const past = await runList(
    { view: "rig", name },
    { rig: name, ...(!here.has("status") && { state: "finished" }) },
  );
  const state = rigState(rig);
  const words = rigWords(rig);
  const place = (_, at) => badge("queued", `no. ${Number(start) + at + 1}`);
  const order = `${count(rig.queued, "run")} could use it, by priority and then by arrival. One that asks for tags may take another rig.`;
  return {
    title: `${name}: ${state}`,
    content: [
      element("div", { class: "top" }, heading(badge(state), " ", name), rigButtons(rig, who)),
      facts(
        ["Host", rig.host],
        ["Tiers", rig.tiers.join(", ")],
        ["Tags", rig.tags.join(", ")],
        ["Last image", buildOf(rig)],
        ["Last released by", rig.released_by],
      ),
      words.length > 0 &&
        element(
          "div",
          { class: `verdict ${state === "busy" ? "incomplete" : toneOf(state)}`, "data-key": "state" },
          words,
        ),
      running && section("Now", runTable([running])),
      section(
        "Queue",
        rig.queued > 0 && quiet(order),
        runTable(runs, "No run waits for it.", place),
        pager(next, "Pages of the queue", "queue"),
      ),
      section("Past runs", past),
    ],
  };
}
