// A list that follows the server. Unchanged controls stay in the document, and keep the focus.

import { getJson } from "./api.js";
import { focusFirstControl, h, setChildren } from "./dom.js";
import { formatSentence } from "./format.js";
import { POLL_INTERVAL_MS, POLL_TIMEOUT_MS, runPeriodically } from "./polling.js";

/**
 * Load the array at `path`, and poll it until `signal` aborts. Resolve to `{ element, reload }`.
 *
 * `renderDetails(item)` runs whenever an item changes. `renderActions(item)` runs once for each
 * `getKey(item)`, so the key must cover every field on which an action depends. `onUpdate` receives
 * the items after each request, or null after a failed one, which also hides the rows.
 */
export async function createPolledList(options) {
  const { path, label, signal, emptyState, getKey, renderDetails, renderActions, onUpdate } =
    options;
  const list = h("ul.rows.card.settings-list", { ariaLabel: label });
  const errorBanner = h("p.banner.error", { role: "alert", hidden: true });
  let rows = new Map();
  let requestCount = 0;

  function obtainRow(item) {
    const row = rows.get(getKey(item)) ?? {
      element: h("li", {}, h("div"), h("div.actions", {}, renderActions(item))),
    };
    const json = JSON.stringify(item);
    if (row.json !== json) setChildren(row.element.firstChild, renderDetails(item));
    return Object.assign(row, { json });
  }

  function showItems(items) {
    const hadFocus = list.contains(document.activeElement);
    rows = new Map(items.map((item) => [getKey(item), obtainRow(item)]));
    const elements = [...rows.values()].map((row) => row.element);
    for (const child of [...list.children]) if (!elements.includes(child)) child.remove();
    for (const [index, element] of elements.entries())
      if (list.children[index] !== element) list.insertBefore(element, list.children[index]);
    list.hidden = !items.length;
    emptyState.hidden = items.length > 0;
    errorBanner.hidden = true;
    if (hadFocus && !list.contains(document.activeElement)) focusFirstControl();
    onUpdate?.(items);
  }

  function showFailure(error) {
    const text = `The current state is unknown. ${formatSentence(error.message)}`;
    if (errorBanner.textContent !== text) errorBanner.textContent = text;
    list.hidden = emptyState.hidden = true;
    errorBanner.hidden = false;
    onUpdate?.(null);
  }

  async function reload() {
    const requestNumber = ++requestCount; // a response can arrive after that of a later request
    try {
      const items = await getJson(path, {}, signal, { timeoutMs: POLL_TIMEOUT_MS });
      if (requestNumber === requestCount) showItems(items);
    } catch (error) {
      if (requestNumber === requestCount) showFailure(error);
    }
  }

  await reload();
  runPeriodically(POLL_INTERVAL_MS, signal, reload);
  return { element: h("div", {}, errorBanner, list, emptyState), reload };
}
