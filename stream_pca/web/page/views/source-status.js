// The status badges of a watched source, and the row of a source that has no preview.

import { encodeQuery } from "../api.js";
import { h, renderBadge, setChildren } from "../dom.js";
import { formatSentence } from "../format.js";

const STATE_BADGES = {
  live: ["success", "Live"],
  connecting: ["neutral", "Connecting"],
  stalled: ["warning", "Stalled"],
  failing: ["error", "Offline"],
  unknown: ["neutral", "Unknown"],
  folder: ["neutral", "Folder"],
  file: ["neutral", "File"],
};

/** The drift link is updated in place, so that it keeps the focus. */
export function createStatusBadges(source) {
  const href = `#/model?${encodeQuery({ source })}`;
  const [driftLink, stateBadge] = [h("a.badge.warning", { href }), h("span")];

  function update(state, driftCause) {
    driftLink.hidden = !driftCause;
    driftLink.textContent = driftCause ? `Drifting: ${driftCause}` : "";
    setChildren(stateBadge, renderBadge(...STATE_BADGES[state]));
  }

  return { element: h("span.actions", {}, driftLink, stateBadge), update };
}

export function createSourceRow({ source }) {
  const [badges, problemLabel] = [createStatusBadges(source), h("p.muted")];

  function update({ kind, camera, drift_cause: driftCause }) {
    badges.update(camera ? (camera.state ?? "unknown") : kind, driftCause);
    problemLabel.textContent = camera?.problem ? formatSentence(camera.problem) : "";
  }

  return { element: h("li.card", {}, h("div", {}, source, problemLabel), badges.element), update };
}
