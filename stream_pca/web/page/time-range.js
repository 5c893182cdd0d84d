// The From and Until fields of a filter. A bound is a local date, optionally with a time of day:
// "2027-01-31" or "2027-01-31T18:30". A `datetime-local` input has no value without a time.

import { h } from "./dom.js";

const MINUTE_MS = 60_000;

/** Return the fields' `elements`, and `getRange`, which throws if the input is invalid. */
export function createTimeRangeFields({ since, until }) {
  const fields = [createBoundField("From", since), createBoundField("Until", until)];

  function getRange() {
    const [since, until] = fields.map((field) => field.getValue());
    const interval = convertToInterval({ since, until });
    if (since && until && interval.since >= interval.until) throw new Error("From is after Until");
    return { since, until };
  }

  return { elements: fields.map((field) => field.element), getRange };
}

/** Return the half-open UTC interval that includes the whole day or minute of `until`. */
export function convertToInterval({ since, until }) {
  const parseBound = (bound) => new Date(bound.includes("T") ? bound : `${bound}T00:00`);
  function computeEnd(bound) {
    if (bound.includes("T")) return new Date(parseBound(bound).getTime() + MINUTE_MS);
    const day = parseBound(bound);
    return new Date(day.getFullYear(), day.getMonth(), day.getDate() + 1);
  }
  return {
    since: since && parseBound(since).toISOString(),
    until: until && computeEnd(until).toISOString(),
  };
}

function createBoundField(label, bound = "") {
  const [date, time = ""] = bound.split("T");
  const dateLimits = { min: "1971-01-01", max: "2999-12-31" };
  const dateInput = h("input", { type: "date", ...dateLimits, value: date });
  const timeInput = h("input", { type: "time", value: time });
  dateInput.ariaLabel = `${label} date`;
  timeInput.ariaLabel = `${label} time`;

  function getValue() {
    if (!dateInput.validity.valid) throw new Error(`the ${label} date is incomplete or invalid`);
    if (timeInput.validity.badInput) throw new Error(`the ${label} time is incomplete`);
    if (timeInput.value && !dateInput.value) throw new Error(`the ${label} time needs a date`);
    return [dateInput.value, timeInput.value].filter(Boolean).join("T");
  }

  const element = h("fieldset.time-bound", {}, h("legend", {}, label), dateInput, timeInput);
  return { element, getValue };
}
