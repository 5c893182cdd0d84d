// The dialog that erases a person, with counts of the deleted data.

import { getJson, LONG_TIMEOUT_MS, postJson } from "../api.js";
import { h } from "../dom.js";
import { openDialog } from "../feedback.js";
import { formatCount } from "../format.js";
import { confirmPersonChange, explainConflict } from "../person-conflicts.js";

const REQUEST_OPTIONS = { timeoutMs: LONG_TIMEOUT_MS };
const LIMITS_NOTE =
  "The audit log keeps its entries, without the name. Your own photos, backups, exports and " +
  "alerts that were already delivered are not erased.";

export async function openForgetDialog(person, refreshView) {
  const preview = await loadPreview(person);
  const body = { name: person.name, person_id: person.id, face_count: preview.faces };
  let summary;
  confirmPersonChange({
    title: `Forget ${person.name}?`,
    description: "This cannot be undone. It erases:",
    content: [renderCounts(preview), h("p.muted", {}, LIMITS_NOTE)],
    submitLabel: "Forget",
    isDestructive: true,
    getDisplayedPeople: () => [{ ...person, faces: preview.faces }],
    refreshView,
    onConfirm: async () => (summary = await postJson("people/erasure", body, {}, REQUEST_OPTIONS)),
    onSuccess: () => showResult(summary.resumed ? preview : summary),
  });
}

async function loadPreview(person) {
  try {
    return await getJson("people/erasure", { name: person.name }, undefined, REQUEST_OPTIONS);
  } catch (error) {
    throw await explainConflict(error, [person]);
  }
}

function showResult(summary) {
  const doneButton = h("button.primary", { type: "button", onclick: () => dialog.close() }, "Done");
  const form = h("form", {}, "Erased:", renderCounts(summary), h("div.actions", {}, doneButton));
  const dialog = openDialog("Forgotten", form);
  dialog.addEventListener("close", () => location.replace("#/people"));
}

function renderCounts(summary) {
  const items = [
    formatCount(summary.faces, "enrolled face"),
    `${formatCount(summary.sightings, "sighting")}, with the face pictures`,
    `${formatCount(summary.stranger_sightings, "sighting")} of strangers with a matching face`,
    `${formatCount(summary.scenes, "scene picture")} with this person in view`,
    `${formatCount(summary.other_faces, "other face")}, from learning and corrections`,
    `the name, and ${formatCount(summary.former_names, "former name")}`,
    "alerts about this person that are not yet sent, and their Home Assistant entities",
    `the name in the file or source of ${formatCount(summary.redacted_events, "other event")}`,
    `${formatCount(summary.drift_references, "drift reference")}, reset to be learned again`,
    `${formatCount(summary.generations, "generation")} of the model, replaced by a refit`,
  ].map((text) => h("li", {}, text));
  return h("ul.counts", {}, items);
}
