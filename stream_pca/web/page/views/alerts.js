// The Alerts view: each receiver's delivery state, test alerts, and changes to the stored ones.

import { deleteResource, postJson } from "../api.js";
import { focusFirstControl, h, renderBadge, renderEmptyState, renderHeading } from "../dom.js";
import { confirmAction, renderButton, showToast } from "../feedback.js";
import { formatCount, formatSentence, formatTime } from "../format.js";
import { createPolledList } from "../polled-list.js";
import { hasRole } from "../session.js";
import { EVENT_LABELS, KIND_LABELS, openReceiverDialog } from "./receiver-dialog.js";

export async function renderAlertsView({ signal }) {
  const hint = hasRole("admin")
    ? "Add one to get alerts on a phone, in Home Assistant or at a webhook."
    : "An admin can add one.";
  const emptyState = renderEmptyState("alerts", "There is no receiver yet", hint);
  const { element, addButton } = await createReceiverList({ signal, emptyState });
  return [renderHeading("Alerts", "Who is told, and whether it arrives", addButton), element];
}

/**
 * Resolve to `{ element, addButton }`. `onTest` receives the result of each test alert, and the
 * other options are passed to `createPolledList`.
 */
export async function createReceiverList({ onTest, ...options }) {
  function renderActions({ key, label, origin }) {
    if (!origin || !hasRole("admin")) return null;
    const resultElement = h("p", { role: "status" });

    async function sendTestAlert() {
      resultElement.textContent = "";
      const [result] = await postJson("alerts/test", undefined, { key });
      const outcome = result.delivered
        ? "was accepted."
        : `failed. ${formatSentence(result.error)}`;
      resultElement.textContent = `The test at ${formatTime(Date.now())} ${outcome}`;
      resultElement.className = result.delivered ? "muted" : "error-message";
      onTest?.(result);
    }

    const removeReceiver = () => confirmRemoval(key, label, list.reload);
    return [
      renderButton("button", "Send test", sendTestAlert, { ariaLabel: `Send test to ${label}` }),
      origin === "store" &&
        renderButton("button.danger", "Remove", removeReceiver, { ariaLabel: `Remove ${label}` }),
      resultElement,
    ];
  }

  const getKey = ({ key, origin }) => `${origin} ${key}`;
  const rowOptions = { getKey, renderDetails: renderReceiverDetails, renderActions };
  const list = await createPolledList({
    path: "alerts",
    label: "Receivers",
    ...rowOptions,
    ...options,
  });
  const addReceiver = () => openReceiverDialog(list.reload);
  const addButton = renderButton("button.primary", "Add a receiver", addReceiver);
  return { ...list, addButton: hasRole("admin") && addButton };
}

function renderStateBadge({ configured, origin, error, backlog, delivered_at: deliveredAt }) {
  if (!configured && !origin) return renderBadge("warning", "Removed");
  if (error) return renderBadge("error", "Failing");
  if (backlog) return renderBadge("warning", "Waiting");
  return deliveredAt
    ? renderBadge("success", "Up to date")
    : renderBadge("neutral", "No event yet");
}

function describeDelivery(receiver) {
  const facts = [
    receiver.delivered_at && `Last delivery ${formatTime(receiver.delivered_at)}`,
    receiver.backlog && `${formatCount(receiver.backlog, "alert")} waiting`,
    receiver.failure_count && formatCount(receiver.failure_count, "failed attempt"),
    receiver.rejected_count && `${formatCount(receiver.rejected_count, "alert")} rejected`,
    receiver.lost_count && `${formatCount(receiver.lost_count, "alert")} expired undelivered`,
    receiver.skipped_count && `${formatCount(receiver.skipped_count, "old alert")} skipped`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function describeOptions({ kind, only, sources, names, include_image: includesImage }) {
  const eventKinds = Object.keys(EVENT_LABELS).filter((eventKind) => only.includes(eventKind));
  const facts = [
    KIND_LABELS[kind] ?? "File",
    eventKinds.map((eventKind) => EVENT_LABELS[eventKind]).join(", ") || "All events",
    names.length && `of the enrolled only ${names.join(", ")}`,
    sources.length && `only from ${sources.join(", ")}`,
    includesImage && "with pictures",
  ];
  return facts.filter(Boolean).join(" · ");
}

function describeOrigin({ origin, configured }) {
  if (origin === "config") return "Read-only: it is defined in the settings file.";
  if (origin === "store") return null;
  return configured
    ? "It is defined in the settings of another process."
    : "It is not in the settings. Its alerts wait until it returns or they expire.";
}

function renderReceiverDetails(receiver) {
  const notes = [
    receiver.origin && describeOptions(receiver),
    describeDelivery(receiver),
    describeOrigin(receiver),
  ];
  return [
    h("p", {}, h("strong", {}, receiver.label), " ", renderStateBadge(receiver)),
    receiver.error && h("p.error-message", {}, formatSentence(receiver.error)),
    ...notes.filter(Boolean).map((note) => h("p.muted", {}, note)),
  ];
}

function confirmRemoval(key, label, reloadList) {
  confirmAction({
    title: `Remove ${label}?`,
    description: "Its URL is deleted, and the alerts that wait for it are not sent.",
    submitLabel: "Remove",
    isDestructive: true,
    onConfirm: () => deleteResource("alerts", { key }),
    onSuccess: () => {
      showToast(`Removed ${label}.`);
      focusFirstControl();
      reloadList();
    },
  });
}
