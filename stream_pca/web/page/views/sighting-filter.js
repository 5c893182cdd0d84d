// The filter form of the Sightings view.

import { h } from "../dom.js";
import { createTimeRangeFields } from "../time-range.js";

export const STRANGERS_OPTION = "strangers";

/** `getFilter` returns `{ person, source, since, until }`, and throws if the input is invalid. */
export function createSightingFilter(query, people, sources, onChange) {
  const nameOptions = people.map(({ id, name }) => [String(id), name]);
  const personOptions = [["", "Anyone"], [STRANGERS_OPTION, "Strangers"], ...nameOptions];
  const sourceOptions = [["", "Any"], ...sources.map((source) => [source, source])];
  const personSelect = renderSelect(personOptions, query.person, "No longer enrolled");
  const sourceSelect = renderSelect(sourceOptions, query.source, query.source);
  const timeRange = createTimeRangeFields(query);
  const element = h(
    "form.filters",
    { role: "search", onsubmit: (event) => event.preventDefault() },
    h("label", {}, "Person", personSelect),
    h("label", {}, "Camera", sourceSelect),
    timeRange.elements,
  );

  // A partly filled date or time has an empty value, and causes no `change` event.
  const serializeFields = () =>
    JSON.stringify([...element.elements].map(({ value, validity }) => [value, validity.badInput]));
  let appliedFields = serializeFields();
  function handleInput() {
    if (serializeFields() === appliedFields) return;
    appliedFields = serializeFields();
    onChange();
  }
  for (const type of ["change", "keyup", "focusout"]) element.addEventListener(type, handleInput);

  function getFilter() {
    return { person: personSelect.value, source: sourceSelect.value, ...timeRange.getRange() };
  }
  return { element, getFilter };
}

/** A `selectedValue` that is not in `options` is added, so that the filter is never widened. */
function renderSelect(options, selectedValue = "", missingLabel) {
  const isListed = options.some(([value]) => value === selectedValue);
  const allOptions = isListed ? options : [...options, [selectedValue, missingLabel]];
  const renderOption = ([value, label]) =>
    h("option", { value, selected: value === selectedValue }, label);
  return h("select", {}, allOptions.map(renderOption));
}
