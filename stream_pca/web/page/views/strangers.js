// The Strangers view: one card for each group of sightings. Cards keep their order until a refresh,
// so that a poll never moves another group under the pointer.

import { getJson } from "../api.js";
import {
  focusFirstControl,
  h,
  paginateList,
  renderEmptyState,
  renderHeading,
  setChildren,
} from "../dom.js";
import { renderButton, showError } from "../feedback.js";
import { formatCount } from "../format.js";
import { loadPeople } from "../name-input.js";
import { watchForChanges } from "./change-watcher.js";
import { renderNonFaces } from "./non-faces.js";
import { createStrangerCard } from "./stranger-card.js";

const GROUPS_PER_PAGE = 24;
const RESOLVED_TEXT = "This group was named or dismissed elsewhere, or has expired.";
/** After a card is removed, a late second tap would hit the card that has taken its position. */
const POINTER_LOCK_MS = 400;

export async function renderStrangersView({ signal, refreshView, state }) {
  const nonFaces = h("div");
  const loadNonFaces = async () =>
    setChildren(nonFaces, renderNonFaces(await getJson("non-faces", {}, signal), refreshView));
  const loadGroups = () => getJson("strangers", {}, signal);
  const [groups] = await Promise.all([loadGroups(), loadPeople(signal), loadNonFaces()]);

  const [list, subtitle, emptyState] = [h("ul.groups"), h("span"), h("div")];
  const refreshButton = renderButton("button", "Refresh", refreshView);
  const loadedIds = new Set(groups.flatMap(({ sightings }) => sightings));
  const openGroups = new Map(groups.map((group) => [group.id, group]));
  const previousCards = state.cards ?? new Map();
  const cards = (state.cards = new Map());

  function updateSummary() {
    subtitle.textContent = openGroups.size
      ? `${formatCount(openGroups.size, "visitor")} without a name, the most frequent first`
      : "Visitors without a name";
    const hint = "Faces that match nobody are gathered here, with each person's visits together.";
    const isEmpty = openGroups.size === 0;
    setChildren(emptyState, isEmpty && renderEmptyState("strangers", "No strangers", hint));
  }

  function renderCard(groupId, draft) {
    if (!openGroups.has(groupId)) return h("li.card.resolved-group", {}, RESOLVED_TEXT);
    const onResolve = (remainingIds) => handleResolution(groupId, remainingIds);
    const onNonFace = () => loadNonFaces().catch(showError);
    const card = createStrangerCard(openGroups.get(groupId), { draft, onResolve, onNonFace });
    cards.set(groupId, card);
    return card.element;
  }

  function updateGroup(groupId, sightings) {
    const group = { ...openGroups.get(groupId), sightings, isRemainder: true };
    if (sightings.length) return openGroups.set(groupId, group);
    openGroups.delete(groupId);
    cards.delete(groupId);
  }

  function handleResolution(groupId, remainingIds) {
    if (signal.aborted) return refreshView(); // the view was rendered again during the request
    const { element, getDraft } = cards.get(groupId);
    // Unchecked sightings stay apart from those that were beyond the displayed pages.
    const { uncheckedIds } = getDraft();
    const draft = uncheckedIds.length < remainingIds.length ? { uncheckedIds } : {};
    updateGroup(groupId, remainingIds);
    const replacements = remainingIds.length ? [renderCard(groupId, draft)] : [];
    const neighbor = element.nextElementSibling ?? element.previousElementSibling;
    element.replaceWith(...replacements);
    focusFirstControl(replacements[0] ?? neighbor);
    list.classList.add("pointer-locked");
    setTimeout(() => list.classList.remove("pointer-locked"), POINTER_LOCK_MS);
    updateSummary();
  }

  /** Remove the sightings that have left their groups, and announce the new ones. */
  function showChanges(currentGroups) {
    const currentIds = currentGroups.flatMap(({ sightings }) => sightings);
    const newCount = currentIds.filter((id) => !loadedIds.has(id)).length;
    if (newCount && !openGroups.size) return refreshView();
    const membersById = new Map(currentGroups.map(({ id, sightings }) => [id, new Set(sightings)]));
    for (const { id, sightings } of [...openGroups.values()]) {
      const remainingIds = sightings.filter((each) => membersById.get(id)?.has(each));
      if (remainingIds.length < sightings.length) replaceChangedCard(id, remainingIds);
    }
    refreshButton.textContent = newCount ? `Show ${newCount.toLocaleString()} new` : "Refresh";
    refreshButton.classList.toggle("primary", newCount > 0);
    updateSummary();
  }

  function replaceChangedCard(groupId, remainingIds) {
    const card = cards.get(groupId);
    updateGroup(groupId, remainingIds);
    if (!card) return;
    const replacement = renderCard(groupId, card.getDraft());
    const hadFocus = card.element.contains(document.activeElement);
    replacement.style.minHeight = `${card.element.offsetHeight}px`;
    card.element.replaceWith(replacement);
    if (hadFocus) focusFirstControl(replacement);
  }

  const renderItem = ({ id }) => renderCard(id, previousCards.get(id)?.getDraft());
  const moreButton = paginateList(list, groups, GROUPS_PER_PAGE, renderItem, "Show more", state);
  updateSummary();
  watchForChanges(signal, groups, loadGroups, showChanges);
  const heading = renderHeading("Strangers", subtitle, refreshButton);
  return [heading, list, moreButton, emptyState, nonFaces];
}
