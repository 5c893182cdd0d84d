// The editor of a camera's zone: a polygon on its picture, for pointer, touch and keyboard.

import { h, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import {
  convertToVertices,
  findNearestEdge,
  getEdgeMidpoint,
  roundVertex,
} from "./zone-geometry.js";

const DEFAULT_REGION = [0.25, 0.25, 0.5, 0.5];
const [KEY_STEP, SHIFT_KEY_STEP] = [0.01, 0.1];
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const INSTRUCTIONS =
  "Click or tap the picture to add a corner, and drag a corner to move it. With a keyboard, " +
  "the arrow keys move the focused corner, further with Shift, and Delete removes it.";

/** Return `{ element, showVertices }`: `image`, dimmed outside a polygon. */
export function createZoneOverlay(image) {
  const [svg, shade, outline] = ["svg", "path", "polygon"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  function showVertices(vertices) {
    const points = vertices.join(" ");
    outline.setAttribute("points", points);
    shade.setAttribute("d", vertices.length < 3 ? "" : `M0,0H1V1H0Z M${points}Z`);
  }
  return { element: h("div.zone", {}, image, setChildren(svg, shade, outline)), showVertices };
}

/** Return `{ element, getChanges }`. The changes have the key `region` if the zone was edited. */
export function createZoneEditor(image, region) {
  const initialVertices = convertToVertices(region);
  const { element: picture, showVertices } = createZoneOverlay(image);
  const undoStack = [];
  const handles = [];
  let vertices = initialVertices;
  let selectedIndex = 0;

  const renderControl = (label, onclick) => h("button", { type: "button", onclick }, label);
  const addButton = renderControl("", addVertex);
  const removeButton = renderControl("Remove corner", removeVertex);
  const clearButton = renderControl("Clear zone", () => commitVertices([]));
  const undoButton = renderControl("Undo", undoEdit);
  const summary = h("p", { role: "status" });

  function updateElements() {
    const previousFocus = document.activeElement;
    while (handles.length > vertices.length) handles.pop().remove();
    while (handles.length < vertices.length)
      handles.push(picture.appendChild(renderHandle(handles.length)));
    selectedIndex = Math.max(0, Math.min(selectedIndex, vertices.length - 1));
    for (const [index, vertex] of vertices.entries()) {
      const [left, top] = vertex.map((fraction) => `${100 * fraction}%`);
      const [x, y] = vertex.map((fraction) => Math.round(100 * fraction));
      Object.assign(handles[index].style, { left, top });
      handles[index].ariaLabel = `Corner ${index + 1}, ${x}% from the left, ${y}% from the top`;
      handles[index].ariaCurrent = index === selectedIndex ? "true" : null;
    }
    showVertices(vertices);
    const text = describeZone(vertices.length);
    if (summary.textContent !== text) summary.textContent = text;
    addButton.textContent = vertices.length ? "Add corner" : "Add a zone";
    removeButton.disabled = clearButton.disabled = !vertices.length;
    undoButton.disabled = !undoStack.length;
    if (previousFocus.disabled || !previousFocus.isConnected) (handles.at(-1) ?? addButton).focus();
  }

  function commitVertices(newVertices) {
    undoStack.push(vertices);
    vertices = newVertices;
    updateElements();
  }

  function undoEdit() {
    vertices = undoStack.pop();
    updateElements();
  }

  function insertVertex(edgeIndex, vertex) {
    commitVertices(vertices.toSpliced(edgeIndex + 1, 0, roundVertex(vertex)));
    handles[edgeIndex + 1].focus({ preventScroll: true });
  }

  function addVertex() {
    if (vertices.length)
      return insertVertex(selectedIndex, getEdgeMidpoint(vertices, selectedIndex));
    commitVertices(convertToVertices(DEFAULT_REGION));
    handles[0].focus();
  }

  function removeVertex() {
    commitVertices(vertices.toSpliced(selectedIndex, 1));
  }

  function locatePointer({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  function renderHandle(index) {
    const handle = h("button.zone-handle", { type: "button" });
    let drag = null;
    function selectHandle() {
      selectedIndex = index;
      updateElements();
    }
    handle.onfocus = selectHandle;
    handle.onpointerdown = (event) => {
      handle.setPointerCapture(event.pointerId);
      drag = { startVertices: vertices, startPoint: locatePointer(event) };
      selectHandle(); // Safari does not focus a clicked button
    };
    handle.onpointermove = (event) => {
      if (!drag) return;
      if (vertices === drag.startVertices) undoStack.push(vertices);
      const offset = locatePointer(event).map((value, axis) => value - drag.startPoint[axis]);
      vertices = translateVertex(drag.startVertices, index, offset);
      updateElements();
    };
    handle.onlostpointercapture = () => (drag = null);
    handle.onkeydown = (event) => {
      const step = event.shiftKey ? SHIFT_KEY_STEP : KEY_STEP;
      const offset = DIRECTIONS[event.key]?.map((sign) => sign * step);
      if (offset) commitVertices(translateVertex(vertices, index, offset));
      else if (["Delete", "Backspace"].includes(event.key)) removeVertex();
      else return;
      event.preventDefault();
    };
    return handle;
  }

  function getChanges() {
    const isUnchanged = String(vertices) === String(initialVertices);
    return isUnchanged ? {} : { region: vertices.length ? vertices : null };
  }

  image.draggable = false;
  image.onclick = (event) => {
    const vertex = locatePointer(event);
    insertVertex(findNearestEdge(vertices, vertex), vertex);
  };
  updateElements();
  const controls = h("div.actions", {}, addButton, removeButton, clearButton, undoButton);
  const instructions = h("p.muted", {}, INSTRUCTIONS);
  return {
    element: h("div.zone-editor", {}, picture, summary, controls, instructions),
    getChanges,
  };
}

function translateVertex(vertices, index, [offsetX, offsetY]) {
  const [x, y] = vertices[index];
  return vertices.with(index, roundVertex([x + offsetX, y + offsetY]));
}

function describeZone(vertexCount) {
  if (!vertexCount) return "No zone: faces count in the whole picture.";
  if (vertexCount < 3) return `The zone needs ${formatCount(3 - vertexCount, "more corner")}.`;
  return `Faces count only inside this zone of ${vertexCount} corners.`;
}
