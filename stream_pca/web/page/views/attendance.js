// The Attendance view: each person's first and last time seen, per day.

import { getJson } from "../api.js";
import { createDayRange, formatIsoDate, getDayStart } from "../day-range.js";
import { h, paginateList, renderEmptyState, renderHeading } from "../dom.js";
import { downloadFile } from "../download.js";
import { renderButton } from "../feedback.js";
import { renderField, renderLiteralInput } from "../form-fields.js";
import { TIME_ZONE } from "../format.js";
import { replaceQuery } from "../history.js";
import { findPerson, loadPeople } from "../name-input.js";
import { compareNames, filterByName } from "../names.js";
import { createQueryResults } from "../query-results.js";

const DEFAULT_DAY_COUNT = 7;
const PAGE_SIZE = 200;
const COLUMN_LABELS = ["Name", "First seen", "Last seen", "Visits"];
const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

export async function renderAttendanceView({ query, signal, state }) {
  const today = formatIsoDate(new Date());
  const defaultFrom = formatIsoDate(getDayStart(today, 1 - DEFAULT_DAY_COUNT));
  const range = createDayRange({ from: defaultFrom, to: today, ...query, required: true });
  const nameInput = renderLiteralInput({
    type: "search",
    placeholder: "Everyone",
    value: state.name ?? "",
  });
  const results = createQueryResults(signal, loadAttendance);
  let people = [];

  /** The table and the CSV file use the same query, which names at most one person. */
  function getQuery() {
    const text = nameInput.value.trim();
    const matches = text && (findPerson(text) ? [findPerson(text)] : filterByName(people, text));
    if (text && matches.length !== 1)
      throw new Error(`${matches.length ? "several people match" : "nobody matches"} “${text}”`);
    return { ...range.getTimes(), name: text && matches[0].name, time_zone: TIME_ZONE };
  }

  async function loadAttendance(requestSignal) {
    people = await loadPeople(requestSignal);
    const rows = await getJson("attendance", getQuery(), requestSignal);
    if (rows.length) return renderTable(rows, state);
    return renderEmptyState("attendance", "Nobody was seen", "Only enrolled people are counted.");
  }

  function applyFilter() {
    Object.assign(state, { name: nameInput.value, itemCount: undefined });
    replaceQuery(range.getDates());
    results.reload();
  }

  function downloadCsv() {
    const { from, to } = range.getDates();
    return downloadFile("attendance.csv", getQuery(), `attendance_${from}_${to}.csv`);
  }

  const downloadButton = renderButton("button", "Download CSV", downloadCsv);
  const fields = [...range.fields, renderField("Person", nameInput)];
  await results.reload();
  return [
    renderHeading("Attendance", `Days and times are in ${TIME_ZONE}`, downloadButton),
    h("div.query-fields", { onchange: applyFilter }, fields),
    results.element,
  ];
}

function renderTable(rows, state) {
  const sortedRows = rows.toSorted(
    (a, b) => b.date.localeCompare(a.date) || compareNames(a.name, b.name),
  );
  const headers = COLUMN_LABELS.map((label) => h("th", { scope: "col" }, label));
  const table = h("table.card.attendance", {}, h("thead", {}, h("tr", {}, headers)));

  function renderRow({ date, name, first_seen, last_seen, visit_count: visitCount }, index) {
    const times = [first_seen, last_seen].map((time) => TIME_FORMAT.format(new Date(time)));
    const cells = [...times, visitCount.toLocaleString()].map((text) => h("td", {}, text));
    const dayHeader = h(
      "th",
      { colSpan: COLUMN_LABELS.length },
      DAY_FORMAT.format(getDayStart(date)),
    );
    return h(
      "tbody",
      {},
      date !== sortedRows[index - 1]?.date && h("tr.day", {}, dayHeader),
      h("tr", {}, h("th", { scope: "row" }, name), cells),
    );
  }

  const moreButton = paginateList(table, sortedRows, PAGE_SIZE, renderRow, "Show more", state);
  // The new rows have no control that could take the focus.
  moreButton.addEventListener("click", () => moreButton.focus({ preventScroll: true }));
  return [table, moreButton];
}
