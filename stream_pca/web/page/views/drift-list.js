// The drift status of each source, with the action that accepts an alarm.

import { postJson } from "../api.js";
import { h, renderBadge, setChildren } from "../dom.js";
import { confirmAction, renderButton, showToast } from "../feedback.js";
import { formatTime } from "../format.js";
import { createKeyedList } from "../keyed-list.js";
import { hasRole } from "../session.js";

/** `selectedSource` is listed first and highlighted. The sources with an alarm follow. */
export function createDriftList(selectedSource, refreshView) {
  const list = h("ul.rows.card.drift", { ariaLabel: "Drift" });
  const placeholder = h("p.muted", {}, "No camera or folder has shown a face yet.");
  const createRow = ({ source }) => createDriftRow(source, source === selectedSource, refreshView);
  const updateRows = createKeyedList(list, ({ source }) => source, createRow);
  const getRank = ({ source, drifting }) => (source === selectedSource ? 0 : drifting ? 1 : 2);
  let sortedStatuses = [];

  function showStatuses(statuses) {
    sortedStatuses = statuses.toSorted((a, b) => getRank(a) - getRank(b));
    updateRows(sortedStatuses);
    list.hidden = !statuses.length;
    placeholder.hidden = !list.hidden;
  }

  const showUnknownStatus = () => updateRows(sortedStatuses.map(({ source }) => ({ source })));
  return { element: h("div", {}, list, placeholder), showStatuses, showUnknownStatus };
}

function createDriftRow(source, isSelected, refreshView) {
  let status = null;
  const openDialog = () => openAcceptDialog(status, refreshView);
  const [text, acceptButton] = [h("div"), renderButton("button", "Accept as normal", openDialog)];

  function update(newStatus) {
    if (JSON.stringify(newStatus) === JSON.stringify(status)) return;
    status = newStatus;
    const [badge, summary] = describeStatus(status);
    const lines = [summary, status.embedding && formatSpectrum(status.embedding)].filter(Boolean);
    const paragraphs = lines.map((line) => h("p.muted", {}, line));
    setChildren(text, h("strong", {}, source), " ", badge, paragraphs);
    acceptButton.hidden = !(status.drifting && hasRole("admin"));
  }

  return { element: h("li", { ariaCurrent: isSelected || null }, text, acceptButton), update };
}

function describeStatus({ drifting, faces, needed, message, since }) {
  if (drifting === undefined) return [renderBadge("neutral", "Unknown")];
  if (drifting === null) {
    const progress = `It has seen ${faces} of the ${needed} faces that say what is normal.`;
    return [renderBadge("neutral", "Learning"), progress];
  }
  if (!drifting) return [renderBadge("success", "Steady"), "Faces look as they used to."];
  // The button replaces the command with which `message` ends.
  const [advice] = message.split(" If this is the new normal");
  return [renderBadge("warning", "Drifting"), `Since ${formatTime(since)}. ${advice}`];
}

function openAcceptDialog({ source, cause, since }, refreshView) {
  confirmAction({
    title: `Accept ${source} as normal?`,
    description:
      `This ends the alarm (${cause}). Later faces are compared with what ${source} shows now, ` +
      "so this change is not reported again. It cannot be undone.",
    submitLabel: "Accept",
    isDestructive: true,
    onConfirm: async () => {
      await postJson("model/accept", { source, since });
      showToast(`What ${source} shows now is its new normal.`);
    },
    onSuccess: refreshView,
  });
}

function formatSpectrum(spectrum) {
  const formatPercent = (ratio) => `${(100 * ratio).toFixed(0)}%`;
  return (
    `Explained variance ${formatPercent(spectrum.explained_variance)}, against ` +
    `${formatPercent(spectrum.reference_explained_variance)} in the reference. ` +
    `Components above the noise edge: ${spectrum.above_edge}, ${spectrum.new_above_edge} new.`
  );
}
