// The People view: a searchable grid of the enrolled people.

import {
  focusFirstControl,
  h,
  paginateList,
  renderEmptyState,
  renderHeading,
  setChildren,
} from "../dom.js";
import { renderButton } from "../feedback.js";
import { formatCount } from "../format.js";
import { renderFace } from "../images.js";
import { loadPeople } from "../name-input.js";
import { filterByName } from "../names.js";
import { hasRole } from "../session.js";
import { watchForChanges } from "./change-watcher.js";
import { openEnrollmentDialog } from "./enrollment-dialog.js";
import { listenForFileDrops } from "./file-drops.js";
import { renderPersonView } from "./person.js";

const PAGE_SIZE = 60;

export async function renderPeopleView(context) {
  const { query, signal, refreshView, state } = context;
  // The URL contains an id, so that an erased name does not remain in the browser history.
  if (query.id) return renderPersonView(Number(query.id), context);

  let people = await loadPeople(signal);
  const canEdit = hasRole("operator");
  const addPerson = (files) => openEnrollmentDialog({ files, refreshView });
  if (canEdit) listenForFileDrops(signal, addPerson);
  const [subtitle, results] = [h("span", { role: "status" }), h("div")];
  const searchInput = h("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search by name",
    value: state.searchText ?? "",
    oninput() {
      state.searchText = searchInput.value;
      delete state.itemCount;
      updateResults();
    },
  });

  function updateResults() {
    const matches = filterByName(people, searchInput.value);
    const prefix = matches.length < people.length ? `${matches.length.toLocaleString()} of ` : "";
    subtitle.textContent = `${prefix}${formatCount(people.length, "person", "people")} enrolled`;
    searchInput.hidden = !people.length;
    if (!matches.length) return setChildren(results, renderNoMatch(people.length, canEdit));
    const list = h("ul.tiles");
    const moreButton = paginateList(list, matches, PAGE_SIZE, renderTile, "Show more", state);
    setChildren(results, list, moreButton);
  }

  function showChangedPeople(currentPeople) {
    const focusedElement = document.activeElement;
    people = currentPeople;
    updateResults();
    if (focusedElement.isConnected) return;
    const links = [...results.querySelectorAll("a")];
    focusFirstControl(links.find(({ href }) => href === focusedElement.href)?.parentElement);
  }

  updateResults();
  watchForChanges(signal, people, () => loadPeople(signal), showChangedPeople);
  const addButton = canEdit && renderButton("button.primary", "Add a person", () => addPerson([]));
  return [renderHeading("People", subtitle, searchInput, addButton), results];
}

function renderNoMatch(personCount, canEdit) {
  if (personCount) return renderEmptyState("people", "Nobody by that name", "Try fewer letters.");
  const hint = canEdit
    ? "Drop photos or a video of someone here, or name a stranger whom a camera has seen."
    : "An operator or an admin can add people.";
  return renderEmptyState("people", "Nobody is enrolled yet", hint);
}

function renderTile({ id, name, faces }) {
  const children = [
    renderFace("people/picture", { name }),
    h("strong", { dir: "auto" }, name),
    h("span.muted", {}, formatCount(faces, "face")),
  ];
  return h("li", {}, h("a.card.tile", { href: `#/people?id=${id}` }, children));
}
