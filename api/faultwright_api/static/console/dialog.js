// Asks before an action. The dialog stays open until the service has taken the action, so nothing typed is lost.

import { element } from "./dom.js";

// `submit` gets the fields' values and the box for its errors, and returns whether it succeeded.
export function ask({ heading, warnings, fields = [], confirm }, submit) {
  const failure = element("p", { class: "verdict failed", role: "alert" });
  // With no field to fill in, the focus starts on the way out.
  const back = element(
    "button",
    { type: "button", autofocus: !fields.length, onclick: () => dialog.close() },
    "Go back",
  );
  const form = element(
    "form",
    {},
    element("h2", { id: "dialog-heading" }, heading),
    warnings.filter(Boolean).map((warning) => element("p", {}, warning)),
    fields,
    failure,
    element("div", { class: "buttons" }, back, element("button", { class: "main" }, confirm)),
  );
  const dialog = element("dialog", { "aria-labelledby": "dialog-heading" }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values = [...new FormData(form)].map(([key, value]) => [key, oneLine(value)]);
    if (await submit(Object.fromEntries(values.filter(([, value]) => value)), failure)) dialog.close();
  };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

// Pasted text may have tabs, which the service refuses.
export const oneLine = (text) => text.replaceAll("\t", " ").trim();
