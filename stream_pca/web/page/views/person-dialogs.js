// The dialogs that rename a person, merge two people and remove a face.

import { deleteResource, LONG_TIMEOUT_MS, postJson } from "../api.js";
import { h } from "../dom.js";
import { showToast } from "../feedback.js";
import { formatCount } from "../format.js";
import { renderFace } from "../images.js";
import { findPerson, renderNameInput } from "../name-input.js";
import { confirmPersonChange } from "../person-conflicts.js";

export function openRenameDialog(person, refreshView) {
  const input = renderNameInput({ value: person.name }, { hasSuggestions: false });
  confirmPersonChange({
    title: `Rename ${person.name}`,
    description: "Past sightings take the new name too.",
    content: h("label", {}, "New name", input),
    submitLabel: "Rename",
    getDisplayedPeople: () => [person],
    refreshView,
    onConfirm: async () => {
      await postJson("people/rename", { name: person.name, person_id: person.id, to: input.value });
      showToast(`Renamed to ${input.value.trim()}.`);
    },
  });
  input.select();
}

export function openMergeDialog(person, refreshView) {
  const input = renderNameInput();
  let target;
  input.oninput = () => (target = findPerson(input.value));

  async function mergePeople() {
    if (!target) throw new Error(`nobody is enrolled as “${input.value.trim()}”`);
    const source = { name: person.name, person_id: person.id, face_count: person.faces };
    const body = { ...source, into: target.name, into_person_id: target.id };
    await postJson("people/merge", body, {}, { timeoutMs: LONG_TIMEOUT_MS });
    showToast(`Merged ${person.name} into ${target.name}.`);
  }

  const faceCount = formatCount(person.faces, "face");
  confirmPersonChange({
    title: `Merge ${person.name}`,
    description: `If ${person.name} is enrolled twice, this moves their ${faceCount} and all sightings to the other entry. It cannot be undone.`,
    content: h("label", {}, "Into", input),
    submitLabel: "Merge",
    getDisplayedPeople: () => [person, target],
    refreshView,
    onConfirm: mergePeople,
    onSuccess: () => location.replace(`#/people?id=${target.id}`),
  });
}

export function openFaceRemovalDialog(person, faceId, refreshView) {
  confirmPersonChange({
    title: "Remove this face?",
    description: `It will no longer help to recognize ${person.name}. This cannot be undone.`,
    content: h("div.media-row", {}, renderFace(`faces/${faceId}/picture`)),
    submitLabel: "Remove",
    isDestructive: true,
    getDisplayedPeople: () => [person],
    refreshView,
    onConfirm: () => deleteResource(`faces/${faceId}`, { person_id: person.id }),
  });
}
