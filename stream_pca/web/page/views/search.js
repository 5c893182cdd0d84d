// The Search view: the past sightings of a face in a photo.

import { getJson, sendRequest } from "../api.js";
import {
  h,
  paginateList,
  renderEmptyState,
  renderHeading,
  renderIcon,
  setChildren,
} from "../dom.js";
import { formatCount } from "../format.js";
import { createQueryResults } from "../query-results.js";
import { listenForFileDrops } from "./file-drops.js";
import { renderSightingRow } from "./sighting-row.js";

const RESULT_LIMIT = 1000;
const PAGE_SIZE = 50;
const SEARCH_TIMEOUT_MS = 120_000;

/** `state` keeps the photo and the selected face, so that Back repeats the search. */
export async function renderSearchView({ signal, state }) {
  const { max_upload_bytes: maxBytes } = await getJson("limits", {}, signal);
  const accept = "image/*,.heic,.heif";
  const fileInput = h("input.visually-hidden", { type: "file", accept });
  const faceChooser = h("div.face-chooser");
  const results = createQueryResults(signal, searchPhoto);

  async function searchPhoto(requestSignal) {
    const { file } = state;
    if (file.size > maxBytes)
      throw new Error(`the photo is over the limit of ${maxBytes / 1e6} MB`);
    const body = new FormData();
    body.append("file", file);
    const query = { face: state.face, limit: RESULT_LIMIT };
    const options = { method: "POST", query, body, timeoutMs: SEARCH_TIMEOUT_MS };
    const response = await sendRequest("search", { ...options, signal: requestSignal });
    const { faces, face, sightings } = await response.json();
    if (!faceChooser.firstChild) setChildren(faceChooser, renderFaces(faces, face));
    if (face !== null) return renderSightings(sightings, state);
    return renderEmptyState("search", "Choose a face", "The photo has several. Select one above.");
  }

  function renderFaces(faces, selectedFace) {
    function renderChoice({ face, picture }) {
      const onchange = () => startSearch(state.file, face);
      const checked = face === selectedFace;
      const input = h("input", { type: "radio", name: "face", checked, onchange });
      return h("label", {}, input, h("img", { src: picture, alt: `Face ${face} from the left` }));
    }
    const legend = `${faces.length > 1 ? "Choose a face" : "The face"} in ${state.file.name}`;
    return h("fieldset", {}, h("legend", {}, legend), faces.map(renderChoice));
  }

  function startSearch(file, face) {
    if (face === undefined) setChildren(faceChooser);
    Object.assign(state, { file, face, itemCount: undefined });
    results.reload();
  }

  fileInput.onchange = () => {
    if (fileInput.files.length) startSearch(fileInput.files[0]);
    fileInput.value = "";
  };
  listenForFileDrops(signal, ([file]) => startSearch(file));
  if (state.file) await results.reload();
  const instructions = [
    h("strong", {}, "Drop a photo, or choose one"),
    h("span.muted", {}, "The photo is not stored. The search is recorded in the audit log."),
  ];
  return [
    renderHeading("Search", "When and where a face was seen"),
    h("label.dropzone", {}, fileInput, renderIcon("upload"), instructions),
    faceChooser,
    results.element,
  ];
}

function renderSightings(sightings, state) {
  if (!sightings.length) {
    const hint = "No sighting whose face is still stored resembles this one.";
    return renderEmptyState("search", "No sighting was found", hint);
  }
  const list = h("ul.rows.card", { ariaLabel: "Sightings" });
  const renderRow = (sighting) =>
    renderSightingRow(sighting, { note: `similarity ${sighting.similarity.toFixed(2)}` });
  const moreButton = paginateList(list, sightings, PAGE_SIZE, renderRow, "Show more", state);
  const count = formatCount(sightings.length, "sighting");
  const title = sightings.length < RESULT_LIMIT ? count : `The first ${count}`;
  return [h("h2", {}, `${title}, most similar first`), list, moreButton];
}
