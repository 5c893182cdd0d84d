// The latest sightings on the Live view.

import { getJson, sendRequest } from "../api.js";
import { h } from "../dom.js";
import { createKeyedList } from "../keyed-list.js";
import { createErrorBanner, POLL_INTERVAL_MS, runPeriodically } from "../polling.js";
import { createSightingRow } from "./sighting-row.js";

const FEED_LENGTH = 12;
const FEED_TIMEOUT_MS = 10_000;

export async function renderSightingFeed(signal) {
  const [list, errorBanner] = [h("ul.rows"), createErrorBanner()];
  const emptyText = "Nobody has been seen yet. Sightings appear here as they happen.";
  const placeholder = h("p.muted", {}, emptyText);
  const link = h("a", { href: "#/sightings" }, "See all");
  const heading = h("div.heading", {}, h("h2", {}, "Latest sightings"), link);
  const createRow = (sighting) => createSightingRow(sighting, { isCompact: true });
  const updateRows = createKeyedList(list, ({ id }) => id, createRow);
  let [sentCount, shownIndex] = [0, 0];

  async function loadSightings() {
    const requestIndex = ++sentCount;
    const options = { timeoutMs: FEED_TIMEOUT_MS };
    const sightings = await getJson("sightings", { limit: FEED_LENGTH }, signal, options);
    if (requestIndex < shownIndex) return; // the response to a later request has arrived
    shownIndex = requestIndex;
    updateRows(sightings);
    placeholder.hidden = sightings.length > 0;
    errorBanner.clearError();
  }

  await loadSightings();
  // A sighting's name and end time change without a new event.
  runPeriodically(POLL_INTERVAL_MS, signal, loadSightings, errorBanner.showError);
  runPeriodically(POLL_INTERVAL_MS, signal, () => readEventStream(signal, loadSightings));
  return h("section.card.feed", {}, heading, errorBanner.element, placeholder, list);
}

/**
 * Call `onChunk` for each chunk of the event stream, until the request's timeout. `EventSource`
 * cannot send a header. Browsers limit the connections per host, so a hidden tab disconnects.
 */
async function readEventStream(viewSignal, onChunk) {
  const controller = new AbortController();
  const signal = AbortSignal.any([viewSignal, controller.signal]);
  document.addEventListener("visibilitychange", () => controller.abort(), { signal });
  try {
    const reader = (await sendRequest("events/stream", { signal })).body.getReader();
    while (!(await reader.read()).done) await onChunk();
  } finally {
    controller.abort();
  }
}
