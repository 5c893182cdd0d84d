// Lazy loading of images. They require the session key, which `<img src>` cannot send.

import { sendRequest } from "./api.js";
import { h } from "./dom.js";

const loaders = new WeakMap();
const viewportObserver = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      viewportObserver.unobserve(target);
      loaders.get(target)();
    }
  },
  { rootMargin: "300px" },
);

export async function loadImage(image, path, query, signal) {
  await showBlob(image, await (await sendRequest(path, { query, signal })).blob());
}

export async function showBlob(image, blob) {
  const url = URL.createObjectURL(blob);
  try {
    await new Promise((onload, reject) => {
      const onerror = () => reject(new Error("the picture cannot be decoded"));
      Object.assign(image, { onload, onerror, src: url });
    });
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Return a square thumbnail of the face at `path`, with a placeholder if loading fails. */
export const renderFace = (path, query) =>
  renderThumbnail("span.face", path, query, "This picture is no longer kept");

export const renderSightingFace = (id) => renderFace(`sightings/${id}/picture`);

export const renderSceneThumbnail = (id) =>
  renderThumbnail("span.scene", `sightings/${id}/scene`, {}, "No scene picture");

function renderThumbnail(selector, path, query, missingText) {
  const container = h(selector);
  loaders.set(container, async () => {
    const image = h("img", { alt: "" });
    try {
      await loadImage(image, path, query);
      container.append(image);
    } catch (error) {
      container.classList.add("missing");
      container.title = error.status === 404 ? missingText : error.message;
    }
  });
  viewportObserver.observe(container);
  return container;
}
