// Each view's address. It is a query alone, so it works under any path that a proxy gives the service.

import { queryOf } from "./api.js";

export const here = new URLSearchParams(location.search);

export const addressOf = (view, values = {}) => queryOf({ view, ...values });
export const runAddress = (id) => addressOf("run", { id });
export const suiteAddress = (id) => addressOf("suite", { id });
export const rigAddress = (name) => addressOf("rig", { name });
// Webhooks and the command line give out this form.
export const reportAddress = (id) => queryOf({ report: id });

// This view, with some values changed. Null takes one away.
export function hereWith(changes) {
  const values = Object.fromEntries([...here.keys()].map((key) => [key, here.getAll(key)]));
  return queryOf({ ...values, ...changes }) || "./";
}
