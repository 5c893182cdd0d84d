// The view of one person: the enrolled faces, and the actions that the caller's role allows.

import { getJson } from "../api.js";
import { h, paginateList, renderEmptyState, renderHeading, renderIcon } from "../dom.js";
import { downloadFile } from "../download.js";
import { renderButton } from "../feedback.js";
import { formatCount, formatDate, formatTime } from "../format.js";
import { renderFace } from "../images.js";
import { loadPeople } from "../name-input.js";
import { explainConflict } from "../person-conflicts.js";
import { hasRole } from "../session.js";
import { watchForChanges } from "./change-watcher.js";
import { openEnrollmentDialog } from "./enrollment-dialog.js";
import { listenForFileDrops } from "./file-drops.js";
import { openForgetDialog } from "./forget-dialog.js";
import { openFaceRemovalDialog, openMergeDialog, openRenameDialog } from "./person-dialogs.js";

const PAGE_SIZE = 60;
const REPLACEMENT_HINT =
  "Was the wrong face taken from a photo? Add that photo again, and choose the right face.";

export async function renderPersonView(personId, { signal, refreshView, state }) {
  const data = await loadPerson(personId, signal);
  const backLink = h("a.back-link", { href: "#/people" }, "← All people");
  if (!data) {
    const hint = "This person was forgotten, or merged into another person.";
    return [
      backLink,
      renderHeading("Person not found"),
      renderEmptyState("people", "No longer enrolled", hint),
    ];
  }
  watchForChanges(signal, data, () => loadPerson(personId, signal), refreshView);

  const { person, faces } = data;
  const canEdit = hasRole("operator");
  const addPhotos = (files) => openEnrollmentDialog({ person, files, refreshView });
  if (canEdit) listenForFileDrops(signal, addPhotos);

  function renderTile({ id: faceId, added_at: addedAt }, index) {
    const confirmRemoval = () => openFaceRemovalDialog(person, faceId, refreshView);
    const labels = { ariaLabel: `Remove face ${index + 1}`, title: "Remove this face" };
    const button =
      canEdit &&
      faces.length > 1 &&
      renderButton("button.remove-button", renderIcon("close"), confirmRemoval, labels);
    const caption = h("span.muted", { title: `Added ${formatTime(addedAt)}` }, formatDate(addedAt));
    return h("li.card.tile", {}, renderFace(`faces/${faceId}/picture`), caption, button);
  }

  const operatorActions = [
    renderButton("button.primary", "Add photos", () => addPhotos([])),
    renderButton("button", "Rename…", () => openRenameDialog(person, refreshView)),
    renderButton("button", "Merge…", () => openMergeDialog(person, refreshView)),
  ];
  const adminActions = [
    renderButton("button", "Export", () => exportPerson(person), {
      title: "Download all that is stored about this person, as a ZIP archive",
    }),
    renderButton("button.danger", "Forget…", () => openForgetDialog(person, refreshView)),
  ];
  const list = h("ul.tiles");
  const sightingsLink = h("a", { href: `#/sightings?person=${person.id}` }, "See their sightings");
  return [
    backLink,
    renderHeading(
      person.name,
      [`${formatCount(faces.length, "face")} · `, sightingsLink],
      canEdit && operatorActions,
      hasRole("admin") && adminActions,
    ),
    list,
    paginateList(list, faces, PAGE_SIZE, renderTile, "Show more", state),
    canEdit && h("p.muted.replacement-hint", {}, REPLACEMENT_HINT),
  ];
}

/** Return `{ person, faces }`, or null if nobody has `personId`. */
async function loadPerson(personId, signal) {
  const person = (await loadPeople(signal)).find(({ id }) => id === personId);
  return person ? { person, faces: await getJson("faces", { name: person.name }, signal) } : null;
}

/** The file name contains an id, so that an erased name does not remain in the download history. */
async function exportPerson(person) {
  const query = { name: person.name, person_id: person.id };
  await downloadFile("people/export", query, `person-${person.id}.zip`).catch(async (error) => {
    throw await explainConflict(error, [person]);
  });
}
