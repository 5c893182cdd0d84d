// The dialog that enrolls photos and videos. It shows each face before and after it is enrolled.

import { h, setChildren } from "../dom.js";
import {
  confirmAction,
  createSubmitHandler,
  openDialog,
  showError,
  showToast,
} from "../feedback.js";
import { formatCount, formatSentence } from "../format.js";
import { renderFace } from "../images.js";
import { findPerson, loadPeople, renderNameInput } from "../name-input.js";
import { explainConflict, isConflict } from "../person-conflicts.js";
import { renderEarlierSightings } from "./earlier-sightings.js";
import { enrollRows } from "./enrollment-requests.js";
import { listenForFileDrops } from "./file-drops.js";
import { createUploadList } from "./upload-list.js";

/** The time that the server is given to finish a transaction whose request was aborted. */
const CANCELLATION_DELAY_MS = 1000;

/**
 * Open the dialog for the enrolled `person`, or else for a new person.
 * `refreshView` is called after the dialog closes, unless nothing was enrolled.
 */
export function openEnrollmentDialog({ person, files = [], refreshView }) {
  const controller = new AbortController();
  const { signal } = controller;
  const nameInput = renderNameInput();
  const [summary, offer] = [h("p.enrollment-summary", { role: "status" }), h("div.offer")];
  const errorElement = h("p.error-message", { role: "alert" });
  const submitButton = h("button.primary");
  const closeButton = h("button", { type: "button", onclick: () => dialog.close() });
  const uploadList = createUploadList({
    signal,
    getName: () => person?.name,
    onChange: updateButtons,
    onError: (error) => (errorElement.textContent = formatSentence(error.message)),
  });
  let hasResult = false;
  /** `{ name, faceCount }` before the enrollment that is in progress, or null. */
  let activeEnrollment = null;

  function updateButtons() {
    const rows = uploadList.getRows();
    const isDone = hasResult && !rows.some((row) => row.isPending || !row.isPreviewed);
    submitButton.textContent = hasResult ? "Save" : "Add";
    submitButton.hidden = isDone;
    closeButton.textContent = isDone ? "Done" : "Cancel";
    errorElement.replaceChildren();
  }

  function selectPerson(selectedPerson) {
    person = selectedPerson;
    Object.assign(nameInput, { value: person.name, readOnly: true });
    if (!nameInput.isConnected) {
      dialog.ariaLabel = dialog.querySelector("h2").textContent = `Add photos of ${person.name}`;
    }
  }

  async function submitForm() {
    await uploadList.completePreviews();
    const rows = uploadList.getRows().filter(({ isPending }) => isPending);
    if (!rows.length) throw new Error(describeEmptySelection(uploadList.getRows()));
    const people = await loadPeople(signal);
    if (!person && findPerson(nameInput.value)) return confirmTakenName();
    const faceCount = people.find(({ id }) => id === person?.id)?.faces ?? 0;
    activeEnrollment = { name: person?.name ?? nameInput.value, faceCount };
    uploadList.element.inert = true;
    try {
      await enrollSelection(rows, activeEnrollment.name);
    } catch (error) {
      if (!isConflict(error)) throw error;
      await handleConflict(error);
    } finally {
      activeEnrollment = null;
      uploadList.element.inert = false;
    }
  }

  async function enrollSelection(rows, name) {
    const target = person ? { name, person_id: person.id } : { name, create_only: true };
    let [addedCount, earlierIds] = [0, []];
    for await (const result of enrollRows(rows, target, signal)) {
      if (result.person_id) selectPerson({ id: result.person_id, name: result.name });
      addedCount += result.added;
      earlierIds = result.earlier_sightings;
    }
    hasResult = true;
    summary.textContent = describeResult(addedCount, person?.name, uploadList.getRows());
    setChildren(offer, earlierIds.length > 0 && renderEarlierSightings(person, earlierIds));
    updateButtons();
    closeButton.focus();
    summary.scrollIntoView({ block: "start" });
  }

  /** The files stay in the list, so that the user can submit them again under the current name. */
  async function handleConflict(error) {
    if (!person) {
      await loadPeople(signal);
      if (findPerson(nameInput.value)) return confirmTakenName();
      throw error;
    }
    const explanation = await explainConflict(error, [person]);
    const currentPerson = (await loadPeople(signal)).find(({ id }) => id === person.id);
    if (currentPerson) selectPerson(currentPerson);
    throw explanation;
  }

  function confirmTakenName() {
    const enrolledPerson = findPerson(nameInput.value);
    const { name } = enrolledPerson;
    confirmAction({
      title: `${name} is already enrolled`,
      description: "Do the new photos show this person? If not, cancel and choose another name.",
      content: h("div.media-row", {}, renderFace("people/picture", { name }), name),
      submitLabel: "Add to this person",
      onConfirm: () => selectPerson(enrolledPerson),
      onSuccess: () => form.requestSubmit(),
    });
  }

  async function handleClose() {
    const canceledEnrollment = activeEnrollment;
    controller.abort();
    const hasCommitted = canceledEnrollment && (await reportCancellation(canceledEnrollment));
    if (hasCommitted || hasResult) refreshView();
  }

  const form = h(
    "form",
    { onsubmit: createSubmitHandler(submitButton, submitForm, errorElement) },
    !person && h("label", {}, "Name", nameInput),
    uploadList.element,
    summary,
    offer,
    h("footer", {}, errorElement, h("div.actions", {}, closeButton, submitButton)),
  );
  const dialog = openDialog(person ? `Add photos of ${person.name}` : "Add a person", form);
  dialog.classList.add("enrollment");
  dialog.addEventListener("files", ({ detail }) => uploadList.addFiles(detail));
  dialog.addEventListener("close", () => handleClose().catch(showError));
  listenForFileDrops(signal, uploadList.addFiles);
  uploadList.addFiles(files);
  if (!person) loadPeople(signal).catch(showError);
}

function describeResult(addedCount, name, rows) {
  const skippedCount = rows.filter(({ enrolledFace }) => enrolledFace === null).length;
  const result = addedCount
    ? `Enrolled ${formatCount(addedCount, "face")} of ${name}.`
    : "No new face was enrolled.";
  return skippedCount ? `${result} Skipped ${formatCount(skippedCount, "file")}.` : result;
}

function describeEmptySelection(rows) {
  if (!rows.length) return "choose a photo or a video first";
  const needsChoice = rows.some((row) => row.needsChoice);
  return needsChoice ? "choose a face first" : "none of these files has a new, usable face";
}

/** An abort cannot stop a request that has committed. Return whether faces were enrolled. */
async function reportCancellation({ name, faceCount }) {
  await new Promise((resolve) => setTimeout(resolve, CANCELLATION_DELAY_MS));
  await loadPeople();
  const addedCount = (findPerson(name)?.faces ?? 0) - faceCount;
  if (addedCount <= 0) showToast("Cancelled. No face was added.");
  else {
    const countText = formatCount(addedCount, "face");
    showToast(`The server had already enrolled ${countText} of ${name} when you cancelled.`, true);
  }
  return addedCount > 0;
}
