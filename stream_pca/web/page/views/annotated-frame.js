// A camera frame with its boxes, names and zone. Names are DOM text, so any script is rendered.

import { createSvgElement, h, setChildren } from "../dom.js";
import { showBlob } from "../images.js";

/** A label above a box that starts within this fraction of the height would be clipped. */
const TOP_MARGIN = 0.15;

export function createAnnotatedFrame(alt) {
  const [image, annotations] = [h("img", { alt }), h("div")];
  const element = h("div.frame", { hidden: true }, image, annotations);

  /** `frame` is a response of `live/frame`. */
  async function showFrame({ image_base64: base64, width, height, faces, region }) {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    await showBlob(image, new Blob([bytes], { type: "image/jpeg" }));
    element.style.setProperty("--aspect-ratio", width / height);
    const boxes = faces.map((face) => renderFaceBox(face, width, height));
    setChildren(annotations, region && renderRegion(region), boxes);
    element.hidden = false;
  }

  return { element, showFrame };
}

function renderFaceBox({ box, name, decided }, frameWidth, frameHeight) {
  const [left, top, width, height] = box.map(
    (value, index) => value / (index % 2 ? frameHeight : frameWidth),
  );
  const label = decided && h("span", { dir: "auto" }, name ?? "Stranger");
  const element = h("div.face-box", {}, label);
  element.classList.add(decided ? (name ? "known" : "stranger") : "undecided");
  element.classList.toggle("label-right", left + width / 2 > 0.5);
  element.classList.toggle("label-inside", top < TOP_MARGIN);
  for (const [property, fraction] of Object.entries({ left, top, width, height }))
    element.style[property] = `${100 * fraction}%`;
  return element;
}

function renderRegion(vertices) {
  const polygon = createSvgElement("polygon", { points: vertices.join(" ") });
  return createSvgElement("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, polygon);
}
