// The state of each history entry. It is kept in memory, so no name reaches the browser's history.

import { encodeQuery } from "./api.js";

const entries = new Map();
let currentEntry = null;

history.scrollRestoration = "manual";

/** Save the scroll position, and return `{ state, scrollY }` of the current history entry. */
export function activateHistoryEntry() {
  if (currentEntry) currentEntry.scrollY = scrollY;
  if (!entries.has(history.state)) {
    history.replaceState(`${performance.timeOrigin}:${entries.size}`, "");
    entries.set(history.state, { state: {}, scrollY: 0, hash: location.hash });
  }
  return (currentEntry = entries.get(history.state));
}

/** Replace the query of the current URL, without rendering the view again. */
export function replaceQuery(query) {
  const [path] = location.hash.split("?");
  currentEntry.hash = [path, encodeQuery(query)].filter(Boolean).join("?");
  history.replaceState(history.state, "", currentEntry.hash);
}

/** Make a click on `a.back-link` restore the latest entry that had the link's URL. */
export function handleBackLinkClick(event) {
  const link = event.target.closest("a.back-link");
  const key = link && [...entries.keys()].findLast((key) => entries.get(key).hash === link.hash);
  if (!key || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(key, "", link.hash);
  dispatchEvent(new HashChangeEvent("hashchange"));
}
