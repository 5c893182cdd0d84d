// The Cameras view: each source's settings and state, and changes to the stored cameras.

import { deleteResource } from "../api.js";
import { focusFirstControl, h, renderBadge, renderEmptyState, renderHeading } from "../dom.js";
import { confirmAction, renderButton, showToast } from "../feedback.js";
import { formatSentence } from "../format.js";
import { createPolledList } from "../polled-list.js";
import { openCameraDialog, openCameraPreview } from "./camera-dialog.js";

const STATE_BADGES = {
  live: ["success", "Live"],
  watching: ["success", "Watching"],
  connecting: ["neutral", "Connecting"],
  stalled: ["warning", "Stalled"],
  failing: ["error", "Offline"],
  not_watched: ["warning", "Not watched"],
};
const ORIGIN_NOTES = {
  config: "Read-only: it is defined in the settings file.",
  argument: "Read-only: it is an argument of the command that started this server.",
};
const NOT_WATCHED_NOTE =
  "This server does not watch it. Another process may; otherwise start the server with " +
  "“stream-pca run --listen”.";

export async function renderCamerasView({ signal }) {
  const hint = "Add one with its stream or snapshot address.";
  const emptyState = renderEmptyState("cameras", "There is no camera yet", hint);
  const { element, addButton } = await createCameraList({ signal, emptyState });
  return [renderHeading("Cameras", "Sources and their zones", addButton), element];
}

/** Resolve to `{ element, addButton }`. `options` are passed to `createPolledList`. */
export async function createCameraList(options) {
  const latestCameras = new Map(); // a row's buttons outlive a change of its camera's state

  function renderDetails(camera) {
    latestCameras.set(getKey(camera), camera);
    return renderCameraDetails(camera);
  }

  function renderActions(camera) {
    const renderAction = (selector, label, action) =>
      renderButton(selector, label, () => action(latestCameras.get(getKey(camera)), list.reload), {
        ariaLabel: `${label} ${camera.name}`,
      });
    if (camera.origin !== "store")
      return camera.state !== "watching" && renderAction("button", "View", openCameraPreview);
    return [
      renderAction("button", "Edit", openCameraDialog),
      renderAction("button.danger", "Remove", confirmRemoval),
    ];
  }

  const path = "sources/settings";
  const rowOptions = { getKey, renderDetails, renderActions };
  const list = await createPolledList({ path, label: "Cameras", ...rowOptions, ...options });
  const addCamera = () => openCameraDialog(undefined, list.reload);
  return { ...list, addButton: renderButton("button.primary", "Add a camera", addCamera) };
}

const getKey = ({ origin, name, state }) => JSON.stringify([origin, name, state === "watching"]);

function renderCameraDetails({ name, url, origin, state, problem, region, has_credentials }) {
  const settings = [url, has_credentials && "credentials hidden", region && "has a zone"];
  const notes = [
    settings.filter(Boolean).join(" · "),
    ORIGIN_NOTES[origin],
    state === "not_watched" && NOT_WATCHED_NOTE,
  ];
  return [
    h("p", {}, h("strong", {}, name), " ", renderBadge(...STATE_BADGES[state])),
    problem && h("p.error-message", {}, formatSentence(problem)),
    ...notes.filter(Boolean).map((note) => h("p.muted", {}, note)),
  ];
}

function confirmRemoval({ name, revision }, reloadList) {
  confirmAction({
    title: `Remove ${name}?`,
    description: "Its address, credentials and zone are deleted. Its sightings remain.",
    submitLabel: "Remove",
    isDestructive: true,
    onConfirm: () => deleteResource("sources", { name, revision }),
    onSuccess: () => {
      showToast(`Removed ${name}.`);
      focusFirstControl();
      reloadList();
    },
  });
}
