// A run's files, a page at a time.

import { addressOf, here } from "../addresses.js";
import { pathTo, read } from "../api.js";
import { versioned } from "../dom.js";
import { filter, filters } from "../parts/forms.js";
import { runFrame } from "../parts/frames.js";
import { pageOf, pager, table } from "../parts/tables.js";
import { code, link } from "../parts/words.js";

export const show = (who) =>
  runFrame(who, "Evidence", ({ id }, version) =>
    versioned("document", version, async () => {
      const { evidence } = await read(pathTo("runs", id));
      const sought = (here.get("search") ?? "").toLowerCase();
      const [shown, next] = pageOf(
        Object.entries(evidence).filter(([name]) => name.toLowerCase().includes(sought)),
      );
      const rows = shown.map(([name, digest]) => [
        name,
        link(addressOf("file", { id, name }), name),
        code(digest.slice(0, 16)),
      ]);
      return [
        filters({ view: "evidence", id }, filter("Search", "search", "part of a file's name")),
        table("files", ["File", "SHA-256"], rows, "No file matches."),
        pager(next),
      ];
    }),
  );
