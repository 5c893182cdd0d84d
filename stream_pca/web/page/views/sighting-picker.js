// A grid of sightings with checkboxes. A sighting that is not in the grid is never selected.

import { h, paginateList } from "../dom.js";
import { renderSightingFace } from "../images.js";

const PAGE_SIZE = 40;

/** `uncheckedIds` are initially not selected. `onChange` is called when the selection changes. */
export function createSightingPicker(sightingIds, onChange, uncheckedIds = []) {
  const checkboxes = new Map();

  function renderCheckbox(id) {
    const checked = !uncheckedIds.includes(id);
    const ariaLabel = `Include sighting ${id}`;
    checkboxes.set(id, h("input", { type: "checkbox", checked, ariaLabel, onchange: onChange }));
    return h("li", {}, h("label", {}, checkboxes.get(id), renderSightingFace(id)));
  }

  const filterIds = (isChecked) =>
    [...checkboxes.keys()].filter((id) => checkboxes.get(id).checked === isChecked);

  /** Throws if nothing is selected. */
  function requireSelectedIds() {
    if (!filterIds(true).length) throw new Error("tick at least one face");
    return filterIds(true);
  }

  const list = h("ul.checkboxes.face-options");
  const moreButton = paginateList(list, sightingIds, PAGE_SIZE, renderCheckbox, "More faces");
  moreButton.addEventListener("click", onChange);
  return {
    element: h("div", {}, list, moreButton),
    getSelectedIds: () => filterIds(true),
    getUncheckedIds: () => filterIds(false),
    requireSelectedIds,
  };
}
