// Messages for writes that the server refuses because a displayed person has changed.

import { confirmAction, showError } from "./feedback.js";
import { loadPeople } from "./name-input.js";

export const isConflict = (error) => error.status === 404 || error.status === 409;

/** Return a clause that says how `person` differs from `currentPerson`, or else null. */
function describeChange(person, currentPerson) {
  if (!currentPerson) return `${person.name} was forgotten or merged`;
  if (currentPerson.name !== person.name)
    return `${person.name} was renamed to ${currentPerson.name}`;
  const hasOtherFaces = "faces" in person && person.faces !== currentPerson.faces;
  return hasOtherFaces ? `${person.name}’s faces were changed` : null;
}

/** Return an error that says how one of `displayedPeople` has changed, or else `error`. */
export async function explainConflict(error, displayedPeople) {
  if (!isConflict(error)) return error;
  const people = await loadPeople();
  const findCurrent = (person) => people.find(({ id }) => id === person.id);
  const changes = displayedPeople.map((person) => describeChange(person, findCurrent(person)));
  const change = changes.find(Boolean);
  if (!change) return error;
  const message = `Nothing was changed, because ${change} elsewhere in the meantime`;
  return Object.assign(new Error(message), { status: error.status });
}

/**
 * Like `confirmAction`, but a conflict closes the dialog, whose content is outdated, and refreshes
 * the view. `getDisplayedPeople` returns the people whom the write concerns.
 */
export function confirmPersonChange({ getDisplayedPeople, refreshView, ...options }) {
  let conflict = null;
  async function onConfirm() {
    const displayedPeople = getDisplayedPeople();
    try {
      await options.onConfirm();
    } catch (error) {
      if (!isConflict(error)) throw error;
      conflict = await explainConflict(error, displayedPeople);
    }
  }
  function onSuccess() {
    if (!conflict) return (options.onSuccess ?? refreshView)();
    showError(conflict);
    refreshView();
  }
  confirmAction({ ...options, onConfirm, onSuccess });
}
