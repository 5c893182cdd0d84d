// One picture of a camera as it arrives, which is the frame to which a zone refers.

import { getJson, sendRequest } from "../api.js";
import { h, renderSpinner, setChildren } from "../dom.js";
import { formatSentence, formatTime } from "../format.js";

/**
 * Return `{ element, showPicture, discardPicture }`. `content` contains `image`, and is visible
 * only while the picture belongs to the latest call of `showPicture`.
 */
export function createCameraPicture(image, content) {
  const status = h("div", { role: "status" });
  let controller = new AbortController();

  function discardPicture(message) {
    controller.abort();
    content.hidden = true;
    setChildren(status, message && h("p.muted", {}, message));
  }

  /** `camera` is undefined for a new one. `changes` are unsaved settings. */
  async function showPicture(camera, changes = {}) {
    discardPicture();
    const { signal } = (controller = new AbortController());
    setChildren(status, renderSpinner("Connecting"));
    let url;
    try {
      url = URL.createObjectURL(await fetchPicture(camera, changes, signal));
      await Object.assign(image, { src: url }).decode();
      signal.throwIfAborted();
      content.hidden = false;
      setChildren(status, h("p.muted", {}, `A still picture from ${formatTime(Date.now())}`));
    } catch (error) {
      if (signal.aborted) return;
      setChildren(status, h("p.banner.error", {}, formatSentence(error.message)));
    } finally {
      URL.revokeObjectURL(url);
    }
  }

  content.hidden = true;
  return { element: h("div.camera-picture", {}, status, content), showPicture, discardPicture };
}

async function fetchPicture(camera, changes, signal) {
  // A webcam accepts only one connection, and the test route does not know command arguments.
  const isWatched = camera?.state === "live" || camera?.origin === "argument";
  if (isWatched && !Object.keys(changes).length) {
    const query = { source: camera.name, corrected: "false" };
    const { image_base64: base64 } = await getJson("live/frame", query, signal);
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return new Blob([bytes], { type: "image/jpeg" });
  }
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify({ ...changes, name: camera?.name });
  return (await sendRequest("sources/test", { method: "POST", headers, body, signal })).blob();
}
