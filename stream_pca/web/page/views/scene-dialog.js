// The dialog with the whole picture of a sighting.

import { h, renderSpinner, setChildren } from "../dom.js";
import { openDialog } from "../feedback.js";
import { formatSentence } from "../format.js";
import { loadImage, renderSightingFace } from "../images.js";

export async function openSceneDialog({ id, name, source }, caption) {
  const container = h("div", {}, renderSpinner("Loading"));
  const closeButton = h("button", { onclick: () => dialog.close() }, "Close");
  const face = renderSightingFace(id); // a scene can show several people
  const footer = h("div.actions", {}, face, h("p.muted", {}, caption), closeButton);
  const dialog = openDialog(name ?? "Stranger", container, footer);
  dialog.classList.add("scene-dialog");
  const image = h("img", { alt: `The scene at ${source}` });
  try {
    await loadImage(image, `sightings/${id}/scene`);
    setChildren(container, image);
  } catch (error) {
    const missingText = "This sighting has no scene picture. None was stored, or it has expired.";
    const text = error.status === 404 ? missingText : formatSentence(error.message);
    setChildren(container, h("p.empty-state", { role: "status" }, text));
  }
}
