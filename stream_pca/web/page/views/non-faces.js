// The detections dismissed as not a face, each with a button that undoes the dismissal.

import { deleteResource } from "../api.js";
import { h, paginateList } from "../dom.js";
import { renderButton, showToast } from "../feedback.js";
import { formatCount, formatTime } from "../format.js";
import { renderFace } from "../images.js";
import { hasRole } from "../session.js";

const PAGE_SIZE = 24;

/** Return null if `nonFaces` is empty. `refreshView` is called after an undo. */
export function renderNonFaces(nonFaces, refreshView) {
  if (!nonFaces.length) return null;

  function renderTile({ id, dismissed_at: dismissedAt, sightings, sources }) {
    async function undoDismissal() {
      await deleteResource(`non-faces/${id}`);
      showToast(`Restored ${formatCount(sightings.length, "sighting")}.`);
      refreshView();
    }
    const caption = [formatTime(dismissedAt), ...sources].join(" · ");
    const ariaLabel = `Undo non-face ${id}`;
    return h(
      "li.card.tile",
      {},
      renderFace(`non-faces/${id}/picture`),
      h("span.muted", {}, caption),
      hasRole("operator") &&
        renderButton("button.borderless", "Undo", undoDismissal, { ariaLabel }),
    );
  }

  const list = h("ul.tiles");
  const moreButton = paginateList(list, nonFaces, PAGE_SIZE, renderTile);
  return h("section.non-faces", {}, h("h2", {}, "Marked as not a face"), list, moreButton);
}
