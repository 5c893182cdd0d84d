// The dialogs that add, edit and view a camera.

import { postJson } from "../api.js";
import { h } from "../dom.js";
import { confirmAction, createSubmitHandler, openDialog, showToast } from "../feedback.js";
import { createCameraFields } from "./camera-fields.js";
import { createCameraPicture } from "./camera-picture.js";
import { createZoneEditor, createZoneOverlay } from "./zone-editor.js";
import { convertToVertices } from "./zone-geometry.js";

const TEST_PROMPT = "Test the camera to see its picture, and to draw a zone on it.";
const CONNECTION_KEYS = ["url", "verify_tls", "rtsp_transport"];

/** `camera` is undefined for a new one. `onSave` is called after the dialog has closed. */
export function openCameraDialog(camera, onSave) {
  const fields = createCameraFields(camera);
  const image = h("img", { alt: "The camera's picture" });
  const zoneEditor = createZoneEditor(image, camera?.region);
  const picture = createCameraPicture(image, zoneEditor.element);
  const errorElement = h("p.error-message", { role: "alert" });
  const saveButton = h("button.primary", {}, camera ? "Save" : "Add");
  const getChanges = () => ({ ...fields.getChanges(), ...zoneEditor.getChanges() });
  const hasChanges = () => Object.keys(getChanges()).length > 0;
  let testedConnection = null;

  function getConnectionChanges() {
    const entries = Object.entries(fields.getChanges());
    return Object.fromEntries(entries.filter(([key]) => CONNECTION_KEYS.includes(key)));
  }

  function testCamera() {
    testedConnection = JSON.stringify(getConnectionChanges());
    picture.showPicture(camera, getConnectionChanges());
  }

  function discardOutdatedPicture() {
    if (testedConnection === JSON.stringify(getConnectionChanges())) return;
    testedConnection = null;
    picture.discardPicture(TEST_PROMPT);
  }

  async function saveCamera() {
    const changes = getChanges();
    if (!hasChanges()) return dialog.close();
    if (changes.region?.length < 3) throw new Error("a zone needs at least 3 corners");
    const { name } = await (camera ? updateCamera(camera, changes) : postJson("sources", changes));
    dialog.close();
    showToast(`${camera ? "Saved" : "Added"} ${name}.`);
    onSave();
  }

  function requestClose(event) {
    event.preventDefault();
    if (saveButton.ariaBusy) return; // the server may already have stored the changes
    if (!hasChanges()) return dialog.close();
    confirmAction({
      title: "Discard your changes?",
      description: "They have not been saved.",
      submitLabel: "Discard",
      isDestructive: true,
      onConfirm: () => {},
      onSuccess: () => dialog.close(),
    });
  }

  const onsubmit = createSubmitHandler(saveButton, saveCamera, errorElement);
  const testButton = h("button", { type: "button", onclick: testCamera }, "Test");
  const cancelButton = h("button", { type: "button", onclick: requestClose }, "Cancel");
  const form = h(
    "form",
    { onsubmit, oninput: discardOutdatedPicture },
    h(
      "div.camera-columns",
      {},
      h("div", {}, fields.elements, fields.options),
      h("div", {}, testButton, picture.element),
    ),
    errorElement,
    h("div.actions", {}, cancelButton, saveButton),
  );
  const dialog = openDialog(camera ? `Edit ${camera.name}` : "Add a camera", form);
  dialog.classList.add("camera-dialog");
  dialog.addEventListener("cancel", requestClose);
  dialog.addEventListener("close", () => picture.discardPicture());
  if (camera) testCamera();
  else picture.discardPicture(TEST_PROMPT);
}

/** Show the picture and the zone of a read-only camera. */
export function openCameraPreview(camera) {
  const image = h("img", { alt: "The camera's picture" });
  const overlay = createZoneOverlay(image);
  overlay.showVertices(convertToVertices(camera.region));
  const picture = createCameraPicture(image, overlay.element);
  const closeButton = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const form = h("form", {}, picture.element, h("div.actions", {}, closeButton));
  const dialog = openDialog(camera.name, form);
  dialog.addEventListener("close", () => picture.discardPicture());
  picture.showPicture(camera);
}

function updateCamera({ name, revision }, changes) {
  return postJson("sources", { ...changes, revision }, { name }, { method: "PATCH" });
}
