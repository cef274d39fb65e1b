// Builds elements from text alone, and updates them in place so that focus and typing survive.

const SVG_TAGS = ["svg", "g", "line", "circle", "text", "title"];
const HANDLERS = ["onclick", "onformdata"];
// Control characters but the tab and the line feed, and changes of the writing direction.
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

export const byId = (id) => document.getElementById(id);
export const readable = (text) => String(text).replace(CONTROLS, "\ufffd");

// A child or an attribute that is false, null or undefined is left out. Children may be in nested arrays.
export function element(tag, attributes, ...children) {
  const made = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) made[name] = value;
    else if (isGiven(value)) made.setAttribute(name, value);
  }
  for (const node of nodesOf(children)) made.append(node);
  return made;
}

const isGiven = (value) => value !== false && value !== null && value !== undefined;
const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter(isGiven)
    .map((child) => (child instanceof Node ? child : new Text(readable(child))));

// A part that is costly to build. While the page has this `version` of it, `build` is not called.
export async function versioned(id, version, build) {
  const drawn = byId(id)?.dataset.version === version;
  return element("div", { id, "data-key": id, "data-version": version }, !drawn && (await build()));
}

// Makes the children of `parent` like `wanted`. A node is kept if its tag and its data-key match.
export function patch(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = nodesOf(wanted).map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node would take the focus from it, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ""}`;
}

function update(old, node) {
  if (!(old instanceof Element)) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  if (old.dataset.version && old.dataset.version === node.dataset.version) return old;
  node.toggleAttribute("open", old.hasAttribute("open"));
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of HANDLERS) old[name] = node[name];
  patch(old, [...node.childNodes]);
  return old;
}
