// Talks to the service. The sign-in travels only in a header that this script sets, so a request that
// another site causes carries none.

export const STORED = "faultwright-sign-in";
const TIMEOUT_MS = 15000;

// The service has answered, and has done nothing. After any other error, a change may or may not have been made.
export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function request(
  method,
  path,
  { body, secret = localStorage.getItem(STORED), headers, timeout = TIMEOUT_MS } = {},
) {
  const reply = await fetch(`v1/${path}`, {
    method,
    headers: {
      authorization: `Bearer ${secret}`,
      ...(body && { "content-type": "application/json" }),
      ...headers,
    },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(timeout),
  }).catch(() => Promise.reject(new Error("the service cannot be reached")));
  if (reply.ok) return reply;
  const detail = (await reply.json().catch(() => ({}))).detail ?? `the service answered ${reply.status}`;
  throw reply.status < 500 ? new Refused(reply.status, detail) : new Error(detail);
}

// For a report or a file, which may be large.
export const download = (path) => request("GET", path, { timeout: 300000 });

export async function read(path, query = {}) {
  return (await request("GET", path + queryOf(query))).json();
}

// Leaves out what is empty. An array gives its key once for each value.
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([key, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => [key, each]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const pathTo = (...parts) => parts.map(encodeURIComponent).join("/");
