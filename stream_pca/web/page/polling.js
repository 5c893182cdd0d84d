// Periodic tasks. A hidden tab sends no requests.

import { getJson } from "./api.js";
import { h } from "./dom.js";
import { formatSentence } from "./format.js";

/** The timeout of a polling request, and therefore the delay until an outage is shown. */
export const POLL_TIMEOUT_MS = 4000;
export const POLL_INTERVAL_MS = 2000;

/**
 * Run `task` after each `intervalMs`, and when the tab becomes visible, until `signal` aborts.
 * Errors of `task` go to `onError`. The default ignores them: the shell reports an outage.
 */
export async function runPeriodically(intervalMs, signal, task, onError = () => {}) {
  for (;;) {
    await waitForInterval(intervalMs);
    if (signal.aborted) return;
    if (!document.hidden) await task().catch((error) => signal.aborted || onError(error));
  }
}

function waitForInterval(intervalMs) {
  return new Promise((resolve) => {
    const timer = setTimeout(endWait, intervalMs);
    function endWait() {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", endWait);
      resolve();
    }
    document.addEventListener("visibilitychange", endWait);
  });
}

/** Pass the JSON at `path` to `onResponse` after each `intervalMs`. */
export function pollJson(path, intervalMs, signal, onResponse, onError) {
  const options = { timeoutMs: POLL_TIMEOUT_MS };
  const task = async () => onResponse(await getJson(path, {}, signal, options));
  return runPeriodically(intervalMs, signal, task, onError);
}

/** Return a banner for the errors of a periodic task. It is hidden during an outage. */
export function createErrorBanner() {
  const element = h("p.banner.error.poll-error", { role: "alert", hidden: true });
  function showError(error) {
    const text = `${formatSentence(error.message)} This may be out of date.`;
    if (element.textContent !== text) element.textContent = text; // announced only once
    element.hidden = false;
  }
  return { element, showError, clearError: () => (element.hidden = true) };
}
