// How every view writes a name, a time, a state or a link.

import { runAddress } from "../addresses.js";
import { element } from "../dom.js";

export const TITLED_VARIABLES = 4;
const HALF_A_YEAR_MS = 183 * 86400e3;
const TONES = {
  passed: ["passed", "free", "online"],
  failed: ["failed", "quarantined"],
  incomplete: ["incomplete", "offline", "waiting", "paused", "stalled"],
  running: ["running", "busy", "held", "stopping"],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "done";
export const badge = (word, text = word) => element("span", { class: `badge ${toneOf(word)}` }, text);
export const quiet = (...content) => element("p", { class: "quiet" }, content);
export const code = (text) => element("code", {}, text);
export const link = (href, ...content) => element("a", { href, "data-key": href }, content);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const clip = (text, most = 240) =>
  text?.length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
export const joined = (parts, between = " · ") =>
  parts.filter(Boolean).flatMap((part, at) => (at ? [between, part] : [part]));

export const firstOf = (parts, most, between) => [
  ...joined(parts.slice(0, most), between),
  parts.length > most ? ` and ${parts.length - most} more` : "",
];

// The service's words, in which each `run ID` leads to that run.
export const withLinks = (text) =>
  (text ?? "")
    .split(/(?<=\brun )([0-9a-f]{16})\b/)
    .map((part, at) => (at % 2 ? link(runAddress(part), part.slice(0, 8)) : part));

export function section(title, ...content) {
  return element(
    "section",
    { "aria-label": title, "data-key": title },
    element("h2", { class: "part" }, title),
    content,
  );
}

export const heading = (...content) => element("h1", { tabindex: -1 }, content);

// `pairs` are a name and its content. One with no content is left out.
export function facts(...pairs) {
  const given = pairs.filter(([, content]) => content && content.length !== 0);
  const entry = ([name, content]) =>
    element("div", { "data-key": name }, element("dt", {}, name), element("dd", {}, content));
  return element("dl", { class: "facts" }, given.map(entry));
}

// In the reader's zone.
export function when(moment, { seconds = false } = {}) {
  const date = new Date(moment);
  const year = Math.abs(date - Date.now()) < HALF_A_YEAR_MS ? undefined : "numeric";
  return date.toLocaleString([], {
    year,
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: seconds ? "2-digit" : undefined,
  });
}

export const timeOf = (moment, options) =>
  element("time", { datetime: moment, title: new Date(moment).toString() }, when(moment, options));

export function duration(seconds) {
  if (seconds < 59.5) return `${Number(seconds.toPrecision(2))}s`;
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 3600), "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole < 3600 ? whole % 60 : 0, "s"],
  ];
  return parts
    .filter(([number]) => number)
    .map((part) => part.join(""))
    .join(" ");
}

export const took = (from, to) => from && to && duration((Date.parse(to) - Date.parse(from)) / 1000);
export const assignments = (values, most) =>
  Object.entries(values).map(([key, value]) => `${key}=${clip(value, most)}`);

// A run's name with its first few variables, as in the reports.
export function titleOf({ name, variables = {} }) {
  const values = assignments(variables, 40);
  return values.length ? `${name} [${firstOf(values, TITLED_VARIABLES, ", ").join("")}]` : name;
}

// A result is put down to a build only if the rig is known to have held it.
export function buildOf({ image, outcome }, lack = "not tested") {
  if (!image) return null;
  return `build ${clip(image.build, 40) ?? image.sha256.slice(0, 12)}${outcome && image.installed === null ? ` (${lack})` : ""}`;
}
