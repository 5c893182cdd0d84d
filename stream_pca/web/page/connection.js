// The banner that marks every view as outdated while the server does not respond.

import { getJson, isSignedIn } from "./api.js";
import { formatSentence, formatTime } from "./format.js";
import { POLL_INTERVAL_MS, POLL_TIMEOUT_MS, runPeriodically } from "./polling.js";

export function monitorConnection(banner) {
  let lastResponseTime = Date.now();

  async function checkConnection() {
    if (!isSignedIn()) return;
    await getJson("session", {}, undefined, { timeoutMs: POLL_TIMEOUT_MS });
    lastResponseTime = Date.now();
    banner.hidden = true;
  }

  function showOutage(error) {
    if (!banner.hidden) return; // a screen reader would announce each update
    const age = `Nothing has been updated since ${formatTime(lastResponseTime)}.`;
    banner.textContent = `${formatSentence(error.message)} ${age}`;
    banner.hidden = false;
  }

  runPeriodically(POLL_INTERVAL_MS, new AbortController().signal, checkConnection, showOutage);
}
