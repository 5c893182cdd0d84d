// The results of a query. They never remain under other inputs, and they state their age.

import { h, renderSpinner, setChildren } from "./dom.js";
import { formatSentence } from "./format.js";

const AGE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * Return `{ element, reload }`. `reload` removes the results, aborts their request, and shows the
 * elements to which `loadResults(signal)` resolves, or else its error.
 */
export function createQueryResults(viewSignal, loadResults) {
  const content = h("div");
  const ageLabel = h("span.muted", { role: "status" });
  const refreshButton = h("button.borderless", { type: "button", onclick: reload }, "Refresh");
  const element = h("section.query-results", { ariaLabel: "Results", hidden: true });
  setChildren(element, h("div.actions", {}, ageLabel, refreshButton), content);
  let controller = new AbortController();

  async function reload() {
    controller.abort();
    controller = new AbortController();
    const signal = AbortSignal.any([viewSignal, controller.signal]);
    element.hidden = false;
    ageLabel.textContent = "";
    setChildren(content, renderSpinner("Loading"));
    try {
      const elements = await loadResults(signal);
      signal.throwIfAborted();
      setChildren(content, elements);
      ageLabel.textContent = `As of ${AGE_FORMAT.format()}`;
    } catch (error) {
      if (signal.aborted) return;
      setChildren(content, h("p.banner.error", { role: "alert" }, formatSentence(error.message)));
    }
  }
  return { element, reload };
}
