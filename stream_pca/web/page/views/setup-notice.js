// The notice that leads an admin from an empty store to the Setup view.

import { getJson } from "../api.js";
import { h } from "../dom.js";
import { runPeriodically } from "../polling.js";
import { hasRole } from "../session.js";

const POLL_INTERVAL_MS = 10_000;

let hasFoundPeople = false; // the list of a large store is too slow to load with each view

/** Return an element that is visible while nobody is enrolled, or null if no notice applies. */
export function renderSetupNotice(signal) {
  if (hasFoundPeople || !hasRole("admin")) return null;
  const hint = "Add a camera, enroll someone, and send a test alert to your phone.";
  const notice = h(
    "aside.card.notice",
    { ariaLabel: "Setup", hidden: true },
    h("div", {}, h("h2", {}, "Welcome. Set up in three steps"), h("p.muted", {}, hint)),
    h("button.primary", { onclick: () => (location.hash = "#/setup") }, "Start setup"),
  );

  async function updateNotice() {
    hasFoundPeople ||= (await getJson("people", {}, signal)).length > 0;
    notice.hidden = hasFoundPeople;
  }
  updateNotice().catch(() => {}); // the next poll retries
  runPeriodically(POLL_INTERVAL_MS, signal, updateNotice);
  return notice;
}
