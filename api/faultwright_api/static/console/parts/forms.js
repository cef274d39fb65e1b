// Fields, and the form that narrows a list by changing the address.

import { addressOf, here } from "../addresses.js";
import { oneLine } from "../dialog.js";
import { element } from "../dom.js";
import { link } from "./words.js";

export const field = (label, attributes) =>
  element(
    "label",
    {},
    element("span", {}, label),
    element("input", { maxlength: 2000, autocomplete: "off", ...attributes }),
  );

// Each option is a value and its text.
export function choice(label, name, options) {
  const option = ([value, text]) => element("option", { value, selected: value === here.get(name) }, text);
  return element("label", {}, element("span", {}, label), element("select", { name }, options.map(option)));
}

// A field for each value that the address has under this name, and at least one.
export function filter(label, name, placeholder) {
  const values = here.has(name) ? here.getAll(name) : [""];
  return values.map((value) =>
    field(label, { name, value, placeholder, type: name === "search" && "search" }),
  );
}

// `kept` are the values of the address that say which list this is.
export function filters(kept, ...fields) {
  const { view, ...others } = kept;
  const narrowed = [...here.keys()].some((key) => !(key in kept || key === "cursor"));
  return element(
    "form",
    { class: "filters", role: "search", onformdata: ({ formData }) => tidy(formData, kept) },
    fields,
    element(
      "div",
      { class: "buttons" },
      element("button", {}, "Filter"),
      narrowed && link(addressOf(view, others), "Clear"),
    ),
  );
}

function tidy(formData, kept) {
  const typed = [...formData].map(([key, value]) => [key, oneLine(value)]).filter(([, value]) => value);
  for (const key of new Set(formData.keys())) formData.delete(key);
  for (const [key, value] of [...Object.entries(kept), ...typed]) formData.append(key, value);
}

const STATUSES = {
  "": ["Any", {}],
  not_passed: ["Did not pass", { not_passed: true }],
  failed: ["Failed", { outcome: "failed" }],
  incomplete: ["Incomplete", { outcome: "incomplete" }],
  passed: ["Passed", { outcome: "passed" }],
  waiting: ["Waiting", { state: "waiting" }],
  running: ["Running", { state: "running" }],
  queued: ["Queued", { state: "queued" }],
};

export const statusFilter = () =>
  choice(
    "Status",
    "status",
    Object.entries(STATUSES).map(([value, [text]]) => [value, text]),
  );

// What the address asks of a list, as the API takes it. The service refuses a status that is none.
export function asked(...names) {
  const status = here.get("status") ?? "";
  const values = [...names, "cursor"].map((name) => [name, here.getAll(name)]);
  return { ...(STATUSES[status]?.[1] ?? { state: status }), ...Object.fromEntries(values) };
}
