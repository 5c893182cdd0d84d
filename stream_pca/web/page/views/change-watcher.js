// Polling for changes that another device has made to the data of an open view.

import { runPeriodically } from "../polling.js";

const INTERVAL_MS = 5000;

/**
 * Call `onChange` with each result of `loadData` that differs from the previous one.
 * Polling pauses during a dialog or an action, whose write must carry the state that the user saw.
 */
export function watchForChanges(signal, initialData, loadData, onChange) {
  let previousJson = JSON.stringify(initialData);
  const isPaused = () => document.querySelector("dialog, button[aria-busy]") !== null;
  runPeriodically(INTERVAL_MS, signal, async () => {
    if (isPaused()) return;
    const data = await loadData();
    const json = JSON.stringify(data);
    if (json === previousJson || isPaused()) return;
    previousJson = json;
    onChange(data);
  });
}
