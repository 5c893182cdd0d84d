// The card of one group of strangers' sightings, with the actions that name or dismiss it.

import { postJson } from "../api.js";
import { h } from "../dom.js";
import { confirmAction, createSubmitHandler, renderButton, showUndoToast } from "../feedback.js";
import { formatCount, formatTime } from "../format.js";
import { findPerson, getAssignmentTarget, loadPeople, renderNameInput } from "../name-input.js";
import { explainConflict, isConflict } from "../person-conflicts.js";
import { hasRole } from "../session.js";
import { createSightingPicker } from "./sighting-picker.js";

const CONFLICT_MESSAGE =
  "Nothing was changed, because these visits were named or dismissed elsewhere in the meantime";

/**
 * Return `{ element, getDraft }`. `getDraft` returns the user's input, which `draft` restores.
 * `onResolve(remainingIds)` is called when the selected sightings have left the group.
 */
export function createStrangerCard(group, { draft = {}, onResolve, onNonFace }) {
  const picker = createSightingPicker(group.sightings, updateLabels, draft.uncheckedIds);
  const labels = { placeholder: "Who is this?", ariaLabel: "Name" };
  const input = renderNameInput({ ...labels, value: draft.name ?? "", oninput: updateLabels });
  const [title, submitButton, nameHint] = [h("h2"), h("button.primary"), h("p.muted.name-hint")];
  // The meaning of the name as the card displays it. The cached people can change after that.
  let target, targetPerson;

  function updateLabels() {
    const [selectedCount, visitCount] = [picker.getSelectedIds().length, group.sightings.length];
    const isPartial = selectedCount < visitCount && hasRole("operator");
    const prefix = isPartial ? `${selectedCount.toLocaleString()} of ` : "";
    title.textContent = prefix + formatCount(visitCount, "visit");
    [target, targetPerson] = [getAssignmentTarget(input.value), findPerson(input.value)];
    submitButton.textContent = targetPerson ? "Add" : "Enroll";
    nameHint.textContent = targetPerson ? `Adds to ${target.name}, who is already enrolled.` : "";
  }

  async function postSelection(action, sightings, fields) {
    const expected = { person_id: null, stranger_id: group.id };
    try {
      return await postJson(`sightings/${action}`, { sightings, expected, ...fields });
    } catch (error) {
      throw isConflict(error) ? await explainRefusal(error, fields) : error;
    }
  }

  async function explainRefusal(error, { person_id: personId, create_only: isNew, name } = {}) {
    const displayedPeople = personId ? [{ id: personId, name }] : [];
    const explanation = await explainConflict(error, displayedPeople);
    if (explanation !== error) return explanation;
    const message =
      isNew && findPerson(name)
        ? `Nothing was changed, because ${name} was enrolled elsewhere in the meantime`
        : CONFLICT_MESSAGE;
    return Object.assign(new Error(message), { status: error.status });
  }

  function removeSightings(sightings) {
    onResolve(group.sightings.filter((id) => !sightings.includes(id)));
  }

  async function assignSelection() {
    const sightings = picker.requireSelectedIds();
    const { name, person_id: personId } = await postSelection("assign", sightings, target);
    const message = `Named ${formatVisits(sightings)} as ${name}.`;
    offerUndo(message, "assign", { sightings, person_id: personId });
    removeSightings(sightings);
    await loadPeople();
  }

  async function dismissSelection() {
    const sightings = picker.requireSelectedIds();
    await postSelection("dismiss", sightings);
    offerUndo(`Dismissed ${formatVisits(sightings)}.`, "dismiss", { sightings });
    removeSightings(sightings);
  }

  function openNonFaceDialog() {
    const sightings = picker.requireSelectedIds();
    confirmAction({
      title: "Not a face?",
      description:
        `This hides ${formatCount(sightings.length, "sighting")}. Whatever looks like this ` +
        "is not reported for a day, and after that only while it stays fixed in the same " +
        "position. You can undo it at the bottom of this page.",
      submitLabel: "Not a face",
      isDestructive: true,
      onConfirm: async () => {
        await postSelection("dismiss", sightings, { not_a_face: true });
        offerUndo(`Hid ${formatVisits(sightings)}.`, "dismiss", { sightings });
      },
      onSuccess: () => {
        removeSightings(sightings);
        onNonFace();
      },
    });
  }

  const caption = group.isRemainder
    ? "The rest of this group"
    : `Last seen ${formatTime(group.last_time)} · ${group.sources.join(", ")}`;
  const onsubmit = createSubmitHandler(submitButton, assignSelection);
  const buttons = [
    renderButton("button.borderless", "Dismiss", dismissSelection),
    renderButton("button.borderless", "Not a face…", openNonFaceDialog),
  ];
  const controls = [
    h("form", { onsubmit }, input, submitButton, nameHint),
    h("div.actions", {}, buttons),
  ];
  const heading = h("div", {}, title, h("p.muted", {}, caption));
  const element = h("li.card.group", {}, heading, picker.element, hasRole("operator") && controls);
  element.classList.toggle("read-only", !hasRole("operator"));
  updateLabels();
  const getDraft = () => ({ name: input.value, uncheckedIds: picker.getUncheckedIds() });
  return { element, getDraft };
}

const formatVisits = (sightings) => formatCount(sightings.length, "visit");

/** The user may have opened another view before the undo, so whichever is current is refreshed. */
function offerUndo(message, action, body) {
  showUndoToast(message, async () => {
    await postJson(`sightings/${action}/undo`, body);
    dispatchEvent(new Event("staleview"));
  });
}
