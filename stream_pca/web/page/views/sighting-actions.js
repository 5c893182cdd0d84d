// The writes on one sighting. Each carries the person that the row shows, as a precondition.

import { postJson } from "../api.js";
import { h } from "../dom.js";
import {
  confirmAction,
  renderButton,
  requestViewRefresh,
  showToast,
  showUndoToast,
} from "../feedback.js";
import { formatCount, formatSentence } from "../format.js";
import { renderSightingFace } from "../images.js";
import { findPerson, getAssignmentTarget, loadPeople, renderNameInput } from "../name-input.js";
import { confirmPersonChange } from "../person-conflicts.js";

/** `onLabel(name, personId)` is called after the sighting's name has changed. */
export function renderSightingActions(sighting, isCompact, onLabel) {
  const { name } = sighting;
  if (!name) {
    return [
      renderButton("button", "Name…", () => openNameDialog(sighting, onLabel)),
      !isCompact && renderButton("button", "Not a face…", () => openNonFaceDialog(sighting)),
    ];
  }
  if (isCompact) return [];
  return [
    renderButton("button", "Not this person", () => rejectName(sighting, onLabel), {
      title: `This is not ${name}`,
    }),
    renderButton("button", "Add to this person", () => openAddFaceDialog(sighting), {
      title: `Enroll this face as ${name}`,
    }),
  ];
}

const createPrecondition = ({ person_id }) => ({ expected: { person_id } });

function postSighting(action, sighting, fields) {
  const body = { sightings: [sighting.id], ...createPrecondition(sighting), ...fields };
  return postJson(`sightings/${action}`, body);
}

function offerUndo(message, action, body) {
  showUndoToast(message, async () => {
    await postJson(`sightings/${action}/undo`, body);
    requestViewRefresh();
  });
}

const renderFaceRow = ({ id }, ...children) =>
  h("div.media-row", {}, renderSightingFace(id), ...children);

async function rejectName(sighting, onLabel) {
  const path = `sightings/${sighting.id}/correct`;
  const { message } = await postJson(path, createPrecondition(sighting));
  showToast(`Removed the name ${sighting.name}. ${formatSentence(message)}`);
  onLabel(null, null);
}

function openAddFaceDialog(sighting) {
  const { name, person_id } = sighting;
  const unchangedMessage =
    "Nothing was added. This face is enrolled already, too poor, or no longer kept.";
  confirmPersonChange({
    getDisplayedPeople: () => [{ id: person_id, name }],
    refreshView: requestViewRefresh,
    title: `Add this face to ${name}?`,
    description: "Faces like it will get that name.",
    content: renderFaceRow(sighting),
    submitLabel: "Add",
    onConfirm: async () => {
      const { added } = await postSighting("assign", sighting, { name, person_id });
      showToast(added ? `Added ${formatCount(added, "face")} to ${name}.` : unchangedMessage);
    },
  });
}

async function openNameDialog(sighting, onLabel) {
  const [input, peopleRequest] = [renderNameInput(), loadPeople()];
  let person = null;
  confirmPersonChange({
    getDisplayedPeople: () => [findPerson(input.value)].filter(Boolean),
    refreshView: requestViewRefresh,
    title: "Who is this?",
    description: "Choose someone who is enrolled, or type a new name.",
    content: renderFaceRow(sighting, h("label", {}, "Name", input)),
    submitLabel: "Save",
    onConfirm: async () => {
      await peopleRequest;
      person = await postSighting("assign", sighting, getAssignmentTarget(input.value));
    },
    onSuccess: () => {
      const { name, person_id } = person;
      // The server cannot undo the naming of a sighting that was corrected before.
      if (sighting.labeled) showToast(`Named ${name}.`);
      else offerUndo(`Named ${name}.`, "assign", { person_id, sightings: [sighting.id] });
      onLabel(name, person_id);
    },
  });
  await peopleRequest;
}

function openNonFaceDialog(sighting) {
  confirmAction({
    title: "Not a face?",
    description:
      "This hides the sighting. Whatever looks like this is not reported for a day, and after " +
      "that only while it stays fixed in the same position. You can undo it under Strangers.",
    content: renderFaceRow(sighting),
    submitLabel: "Not a face",
    isDestructive: true,
    onConfirm: () => postSighting("dismiss", sighting, { not_a_face: true }),
    onSuccess: () => {
      offerUndo("Hid 1 sighting.", "dismiss", { sightings: [sighting.id] });
      requestViewRefresh();
    },
  });
}
