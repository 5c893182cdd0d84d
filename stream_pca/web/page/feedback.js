// Toasts, buttons with a busy state, and modal dialogs.

import { h } from "./dom.js";
import { formatSentence } from "./format.js";

const TOAST_DURATION_MS = 5000;
const ERROR_TOAST_DURATION_MS = 10000;
const UNDO_TOAST_DURATION_MS = 15000;
const MS_PER_CHARACTER = 80;
/** The statuses with which the server refuses a write that is based on outdated state. */
const STALE_STATUSES = [403, 404, 409];

function mountToast(toast, durationMs) {
  document.querySelector("#toasts").replaceChildren(toast);
  setTimeout(() => toast.remove(), durationMs);
}

export function showToast(message, isError = false) {
  const toast = h(isError ? "p.toast.error" : "p.toast", {}, message);
  const minDurationMs = isError ? ERROR_TOAST_DURATION_MS : TOAST_DURATION_MS;
  mountToast(toast, Math.max(minDurationMs, toast.textContent.length * MS_PER_CHARACTER));
}

/** Show `message` with a button that awaits `undoAction`. Ctrl+Z outside a text field clicks it. */
export function showUndoToast(message, undoAction) {
  async function runUndo() {
    await undoAction();
    if (toast.isConnected) showToast("Undone.");
  }
  const properties = { ariaKeyShortcuts: "Control+Z Meta+Z", title: "Ctrl+Z" };
  const toast = h("p.toast", {}, message, renderButton("button", "Undo", runUndo, properties));
  mountToast(toast, UNDO_TOAST_DURATION_MS);
}

export function handleUndoShortcut(event) {
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!isShortcut || event.target.matches(":read-write, dialog *")) return;
  document.querySelector("#toasts button")?.click();
}

/** Refresh whichever view is current. */
export const requestViewRefresh = () => dispatchEvent(new Event("staleview"));

export function showError(error) {
  if (error.name !== "AbortError") showToast(formatSentence(error.message), true);
}

/**
 * Run `action` unless `control` is busy. `control` stays enabled, so that it keeps the focus.
 * An error is shown in `errorElement` if that is in the document, and otherwise in a toast.
 * A status in `STALE_STATUSES` also refreshes the view, unless the view contains `errorElement`,
 * whose form would lose its input.
 */
export async function runAction(control, action, errorElement) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  errorElement?.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (errorElement?.isConnected) errorElement.textContent = formatSentence(error.message);
    else showError(error);
    const isStale = STALE_STATUSES.includes(error.status) && !errorElement?.closest("main");
    if (isStale) requestViewRefresh();
  } finally {
    control.ariaBusy = null;
  }
}

export function renderButton(selector, label, action, properties = {}) {
  const onclick = () => runAction(button, action);
  const button = h(selector, { type: "button", onclick, ...properties }, label);
  return button;
}

/** Open a modal dialog, which is removed from the document when it closes. */
export function openDialog(title, ...children) {
  const dialog = h("dialog", { ariaLabel: title }, h("h2", {}, title), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Open a dialog whose submit button calls `onConfirm`. If that throws, the dialog stays open with
 * the error and the user's input. `onSuccess` is called after the dialog has restored the focus.
 */
export function confirmAction(options) {
  const { title, description, content, submitLabel, isDestructive, onConfirm, onSuccess } = options;
  const errorElement = h("p.error-message", { role: "alert" });
  const submitButton = h(isDestructive ? "button.destructive" : "button.primary", {}, submitLabel);
  const cancelButton = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  async function submitDialog() {
    await onConfirm();
    dialog.close();
    onSuccess?.();
  }
  const actions = h("div.actions", {}, cancelButton, submitButton);
  const onsubmit = createSubmitHandler(submitButton, submitDialog, errorElement);
  const form = h("form", { onsubmit }, h("p", {}, description), content, errorElement, actions);
  const dialog = openDialog(title, form);
}

/** Return a form's `onsubmit` handler, which passes its arguments to `runAction`. */
export function createSubmitHandler(control, action, errorElement) {
  return (event) => {
    event.preventDefault();
    runAction(control, action, errorElement);
  };
}
