// Labeled form controls.

import { h } from "./dom.js";

let hintCount = 0;

/** `hint` is a string or an element. It is the control's description, and not part of its name. */
export function renderField(label, control, hint) {
  const hintElement = hint && h("p.muted", { id: `hint-${++hintCount}` }, hint);
  if (hint) control.setAttribute("aria-describedby", hintElement.id);
  const isOption = ["checkbox", "radio"].includes(control.type);
  const labelElement = isOption
    ? h("label.option", {}, control, label)
    : h("label", {}, label, control);
  return h("div.field", {}, labelElement, hintElement);
}

/** `labels` maps each value to its text. */
export function renderSelect(labels, selectedValue) {
  const renderOption = ([value, label]) =>
    h("option", { value, selected: value === selectedValue }, label);
  return h("select", {}, Object.entries(labels).map(renderOption));
}

/** Return an input that the browser does not correct, remember or send to a spell checker. */
export function renderLiteralInput(properties) {
  const defaults = { autocomplete: "off", autocapitalize: "none", spellcheck: false };
  return h("input", { ...defaults, ...properties });
}

export function renderFieldset(legend, ...children) {
  return h("fieldset", {}, h("legend", {}, legend), ...children);
}
