// The Sightings view: the paginated log. The filter is stored in the URL, so a reload keeps it.

import { encodeQuery, getJson } from "../api.js";
import {
  focusFirstControl,
  h,
  renderEmptyState,
  renderHeading,
  renderSpinner,
  setChildren,
} from "../dom.js";
import { downloadFile } from "../download.js";
import { renderButton } from "../feedback.js";
import { formatSentence, TIME_ZONE } from "../format.js";
import { replaceQuery } from "../history.js";
import { loadPeople } from "../name-input.js";
import { convertToInterval } from "../time-range.js";
import { createSightingFilter, STRANGERS_OPTION } from "./sighting-filter.js";
import { renderSightingRow } from "./sighting-row.js";

const PAGE_SIZE = 40;
/** The API returns at most 1000 rows, and each request asks for one extra row. */
const MAX_RESTORED_ROW_COUNT = 999;

export async function renderSightingsView({ query, signal, state }) {
  const [people, sources] = await Promise.all([loadPeople(signal), getJson("sources", {}, signal)]);
  const form = createSightingFilter(query, people, sources, handleFilterChange);
  const results = h("div");
  let filterController = new AbortController();

  function handleFilterChange() {
    delete state.rowCount;
    applyFilter();
  }

  // The rows are removed first, so that they never appear under another filter.
  async function applyFilter() {
    filterController.abort();
    filterController = new AbortController();
    const filterSignal = AbortSignal.any([signal, filterController.signal]);
    if (filterSignal.aborted) return;
    setChildren(results, renderSpinner("Loading"));
    let filter;
    try {
      filter = form.getFilter();
    } catch ({ message }) {
      const hint = formatSentence(message);
      return setChildren(results, renderEmptyState("warning", "Check the filter", hint));
    }
    replaceQuery(filter);
    const elements = await renderResults(filter, state, filterSignal).catch(renderError);
    if (!filterSignal.aborted) setChildren(results, elements);
  }

  function renderError({ status, message }) {
    if (status === 404) {
      const hint = "They were forgotten, or merged into another person.";
      return renderEmptyState("people", "This person is no longer enrolled", hint);
    }
    return [
      renderEmptyState("warning", "The sightings could not be loaded", formatSentence(message)),
      renderButton("button.load-more", "Try again", applyFilter),
    ];
  }

  await applyFilter();
  const exportButton = renderButton("button", "Export CSV", () => exportCsv(form.getFilter()));
  const heading = renderHeading("Sightings", "Every visit, newest first", exportButton);
  return [heading, form.element, results];
}

function createApiQuery(filter) {
  const isStrangers = filter.person === STRANGERS_OPTION;
  return {
    person_id: !isStrangers && filter.person,
    strangers: isStrangers,
    source: filter.source,
    ...convertToInterval(filter),
  };
}

async function exportCsv(filter) {
  const { person_id: personId, ...query } = createApiQuery(filter);
  if (personId) {
    // The export identifies a person by name, which may have changed since the view was loaded.
    query.name = (await loadPeople()).find(({ id }) => String(id) === personId)?.name;
    if (!query.name) throw new Error("this person is no longer enrolled");
  }
  await downloadFile("sightings.csv", { ...query, time_zone: TIME_ZONE }, "sightings.csv");
}

async function renderResults(filter, state, signal) {
  const query = createApiQuery(filter);
  const list = h("ul.rows.card");
  const showNextPage = async () => focusFirstControl((await appendRows(PAGE_SIZE))[0]);
  const moreButton = renderButton("button.load-more", "Show older", showNextPage);

  async function appendRows(rowCount) {
    // The extra row indicates whether another page exists.
    const sightings = await getJson("sightings", { ...query, limit: rowCount + 1 }, signal);
    const page = sightings.slice(0, rowCount);
    const rows = page.map((sighting) => renderSightingRow(sighting));
    query.before_id = page.at(-1)?.id;
    moreButton.hidden = sightings.length <= rowCount;
    list.append(...rows);
    state.rowCount = Math.max(list.children.length, PAGE_SIZE);
    return rows;
  }

  const rows = await appendRows(Math.min(state.rowCount ?? PAGE_SIZE, MAX_RESTORED_ROW_COUNT));
  if (rows.length) return [list, moreButton];
  return encodeQuery(filter)
    ? renderEmptyState("sightings", "No sighting matches", "Try a wider filter.")
    : renderEmptyState("sightings", "Nobody has been seen yet", "Each visit is listed here.");
}
