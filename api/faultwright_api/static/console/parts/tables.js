// Tables, whose rows stack on a narrow screen, and the links between their pages.

import { here, hereWith } from "../addresses.js";
import { element } from "../dom.js";
import { link, quiet } from "./words.js";

export const PAGE = 50;

// Each row is its key, then its cells. `kind` is a class, which sets the columns' widths.
export function table(kind, headings, rows, empty) {
  if (!rows.length) return quiet(empty);
  const cell = (content, at) => element("td", { "data-heading": headings[at] }, content);
  return element(
    "table",
    { class: `list of-${kind}`, "data-key": kind },
    element(
      "thead",
      {},
      element(
        "tr",
        {},
        headings.map((text) => element("th", {}, text)),
      ),
    ),
    element(
      "tbody",
      {},
      rows.map(([key, ...cells]) => element("tr", { "data-key": key }, cells.map(cell))),
    ),
  );
}

// `next` is the following page's cursor, which the address holds under `key`.
export function pager(next, label = "Pages", key = "cursor") {
  const first = here.has(key) && link(hereWith({ [key]: null }), "First page");
  return (
    (first || next) &&
    element(
      "nav",
      { class: "pager", "aria-label": label },
      first,
      next && link(hereWith({ [key]: next }), "Next page"),
    )
  );
}

// For a list that is all here: this page of it, and the next one's cursor.
export function pageOf(items) {
  const start = Number(here.get("cursor")) || 0;
  return [items.slice(start, start + PAGE), start + PAGE < items.length && start + PAGE];
}
