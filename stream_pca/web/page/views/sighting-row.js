// The row of one sighting.

import { focusFirstControl, h, renderBadge, setChildren } from "../dom.js";
import { requestViewRefresh } from "../feedback.js";
import { formatOrdinal, formatTime, formatTimeSpan } from "../format.js";
import { renderSceneThumbnail, renderSightingFace } from "../images.js";
import { hasRole } from "../session.js";
import { openSceneDialog } from "./scene-dialog.js";
import { renderSightingActions } from "./sighting-actions.js";

export const renderSightingRow = (sighting, options) =>
  createSightingRow(sighting, options).element;

/**
 * Return the row's `element`, and `update`, which shows a newer state of the same sighting.
 * With `isCompact`, the row omits the details and has no action but naming a stranger.
 * `note` is appended to the caption.
 */
export function createSightingRow(initialSighting, { isCompact = false, note } = {}) {
  const { id, time, source } = initialSighting;
  const sceneButton = h(
    "button.scene-button",
    {
      type: "button",
      ariaLabel: `Show the scene at ${source}, ${formatTime(time)}`,
      onclick: () => openSceneDialog(sighting, formatCaption(sighting, false)),
    },
    renderSightingFace(id),
    !isCompact && renderSceneThumbnail(id),
  );
  const [title, caption, actions] = [h("div"), h("p.muted"), h("div.actions")];
  const element = h("li.sighting", {}, sceneButton, h("div", {}, title, caption), actions);
  let [sighting, identityKey] = [null, null];

  function update(newSighting) {
    sighting = newSighting;
    caption.textContent = formatCaption(sighting, isCompact, note);
    caption.title = sighting.file ?? "";
    const { name, person_id: personId, labeled, unclear, visit_number: visitNumber } = sighting;
    const newKey = JSON.stringify([name, personId, labeled, unclear, visitNumber]);
    if (newKey === identityKey) return; // the controls keep the focus
    identityKey = newKey;
    element.classList.toggle("stranger", !name);
    setChildren(title, renderIdentity(sighting));
    const buttons = hasRole("operator") && renderSightingActions(sighting, isCompact, showLabel);
    setChildren(actions, buttons);
  }

  function showLabel(name, personId) {
    update({ ...sighting, name, person_id: personId, labeled: true, visit_number: undefined });
    focusFirstControl(element);
    // A refresh that began before the write replaces this row with the old name.
    if (!element.isConnected || element.closest("[data-is-rendering]")) requestViewRefresh();
  }

  update(initialSighting);
  return { element, update };
}

function renderIdentity({ name, person_id: personId, unclear, visit_number: visitNumber }) {
  if (name) return h("strong", {}, h("a", { href: `#/people?id=${personId}`, dir: "auto" }, name));
  const title = "No view of this face was good enough, so it may be someone who is enrolled";
  return [
    h("strong", {}, "Stranger"),
    " ",
    unclear && Object.assign(renderBadge("neutral", "Unclear"), { title }),
    visitNumber > 1 && renderBadge("warning", `${formatOrdinal(visitNumber)} visit`),
  ];
}

function formatCaption(sighting, isCompact, note) {
  const { name, source, score, labeled, file = source, offset_s: offsetS } = sighting;
  const details = [
    file !== source && file.split(/[/\\]/).pop(),
    offsetS !== undefined && `at ${offsetS.toFixed(1)} s`,
    labeled && (name ? "named by a user" : "corrected by a user"),
    !labeled && name && `score\u00a0${score.toFixed(2)}`,
  ];
  const timeSpan = formatTimeSpan(sighting.time, sighting.end_time);
  return [timeSpan, source, ...(isCompact ? [] : details), note].filter(Boolean).join(" · ");
}
