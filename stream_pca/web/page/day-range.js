// A pair of date inputs that selects whole days in the browser's time zone.

import { h } from "./dom.js";
import { renderField } from "./form-fields.js";
import { convertToInterval } from "./time-range.js";

/** Return the local date of `time` as YYYY-MM-DD. */
export function formatIsoDate(time) {
  const utcTime = Date.UTC(time.getFullYear(), time.getMonth(), time.getDate());
  return new Date(utcTime).toISOString().slice(0, 10);
}

/** Return the local start of the day that is `dayCount` days after the date `isoDate`. */
export function getDayStart(isoDate, dayCount = 0) {
  const [year, month, day] = isoDate.split("-").map(Number);
  return new Date(year, month - 1, day + dayCount);
}

/** An incomplete date has the same empty value as no date, so the browser reports no change. */
function renderDateInput(value, required) {
  const input = h("input", { type: "date", min: "1971-01-01", max: "2999-12-31", required, value });
  let wasIncomplete = false;
  input.addEventListener("change", () => (wasIncomplete = input.validity.badInput));
  input.onblur = () => {
    if (input.validity.badInput !== wasIncomplete)
      input.dispatchEvent(new Event("change", { bubbles: true }));
  };
  return input;
}

/** `from` and `to` are inclusive dates. An empty one is unbounded, unless `required` is set. */
export function createDayRange({ from = "", to = "", required = false }) {
  const [fromInput, toInput] = [from, to].map((value) => renderDateInput(value, required));
  return {
    fields: [renderField("From", fromInput), renderField("To", toInput)],
    getDates: () => ({ from: fromInput.value, to: toInput.value }),

    /** Return `since` (inclusive) and `until` (exclusive), or throw if the dates are invalid. */
    getTimes() {
      if (!fromInput.validity.valid || !toInput.validity.valid)
        throw new Error("enter complete dates between 1971 and 2999");
      if (toInput.value && fromInput.value > toInput.value)
        throw new Error("the From date is after the To date");
      return convertToInterval({ since: fromInput.value, until: toInput.value });
    },
  };
}
