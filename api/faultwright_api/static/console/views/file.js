// One file of a run's evidence. It is shown as text or saved, and never run.

import { here } from "../addresses.js";
import { Refused, download, pathTo, read } from "../api.js";
import { element, versioned } from "../dom.js";
import { showFailure } from "../messages.js";
import { runFrame } from "../parts/frames.js";
import { code, count, quiet, section } from "../parts/words.js";

const MOST_BYTES = 1 << 20;
const name = here.get("name");

export const show = (who) =>
  runFrame(who, "Evidence", ({ id, state }) =>
    versioned("file", state, async () => {
      const digest = new Map(Object.entries((await read(pathTo("runs", id))).evidence)).get(name);
      if (!digest) throw new Refused(404, `run ${id} has no evidence named ${name}`);
      const path = pathTo("runs", id, "evidence", digest);
      const saving = element(
        "button",
        {
          type: "button",
          onclick: () => save(path).catch((error) => showFailure(`The request for ${name}`, error)),
        },
        "Save the file",
      );
      return section(
        name,
        element("div", { class: "top" }, quiet("SHA-256 ", code(digest)), saving),
        await contents(await download(path)),
      );
    }),
  );

// A proxy that compresses may take away the length.
async function contents(reply) {
  const tooLarge = quiet(`It has more than ${count(MOST_BYTES, "byte")}. Save it to read it.`);
  if (reply.headers.get("content-length") > MOST_BYTES) return reply.body.cancel().then(() => tooLarge);
  const text = await reply.text();
  if (text.length > MOST_BYTES) return tooLarge;
  if (text.includes("\0")) return quiet("It is not text. Save it to open it.");
  return text ? element("pre", {}, text.replaceAll("\r\n", "\n")) : quiet("It is empty.");
}

async function save(path) {
  const href = URL.createObjectURL(await (await download(path)).blob());
  element("a", { href, download: name.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
