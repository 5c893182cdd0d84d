// The dialog that adds an alert receiver.

import { postJson } from "../api.js";
import { h } from "../dom.js";
import { confirmAction, showToast } from "../feedback.js";
import { renderField, renderFieldset, renderLiteralInput, renderSelect } from "../form-fields.js";

export const KIND_LABELS = {
  apprise: "Phone, chat or email",
  webhook: "Webhook",
  mqtt: "Home Assistant or MQTT",
};
export const EVENT_LABELS = {
  strangers: "Strangers",
  known: "Enrolled people",
  camera: "Camera failures",
  drift: "Drift",
  rebuild: "Rebuilds",
};
const URL_HINTS = {
  apprise:
    "For a phone, install the ntfy app, subscribe to a topic with a long random name, and enter " +
    "ntfys://TOPIC. Anyone who knows the topic can read it. Other Apprise URLs work too, such " +
    "as tgram://BOT_TOKEN/CHAT_ID.",
  webhook: "An HTTP or HTTPS URL. Each event is one POST of JSON.",
  mqtt: "Such as mqtt://USER:PASSWORD@broker.local. Home Assistant discovers the entities.",
};

/** `onAdd` is called after the dialog has closed. */
export function openReceiverDialog(onAdd) {
  const kindSelect = renderSelect(KIND_LABELS, "apprise");
  const urlInput = renderLiteralInput({ required: true, inputMode: "url" });
  const urlHint = h("span");
  const imageCheckbox = h("input", { type: "checkbox" });
  const eventCheckboxes = Object.keys(EVENT_LABELS).map((value) =>
    h("input", { type: "checkbox", value, checked: value !== "rebuild" }),
  );
  let isImageChoiceMade = false;

  function applyKind() {
    urlHint.textContent = URL_HINTS[kindSelect.value];
    if (!isImageChoiceMade) imageCheckbox.checked = kindSelect.value === "apprise";
  }

  async function addReceiver() {
    const only = eventCheckboxes.filter(({ checked }) => checked).map(({ value }) => value);
    if (!only.length) throw new Error("select at least one kind of event");
    const destination = { kind: kindSelect.value, url: urlInput.value };
    await postJson("alerts", { ...destination, only, include_image: imageCheckbox.checked });
    showToast("Added. Send a test alert to check that it arrives.");
  }

  kindSelect.onchange = applyKind;
  imageCheckbox.onchange = () => (isImageChoiceMade = true);
  applyKind();
  const eventFields = eventCheckboxes.map((input) => renderField(EVENT_LABELS[input.value], input));
  confirmAction({
    title: "Add a receiver",
    description:
      "Forgetting a person does not delete the alerts that were sent. The URL is not shown again.",
    content: [
      renderField("Send to", kindSelect),
      renderField("URL", urlInput, urlHint),
      renderFieldset("Events", h("div.field-pair", {}, eventFields)),
      renderField("Include pictures", imageCheckbox, "The scene, which can show other people too."),
    ],
    submitLabel: "Add",
    onConfirm: addReceiver,
    onSuccess: onAdd,
  });
}
