// The card of one camera. It says "Live" only while its picture is current.

import { getJson } from "../api.js";
import { h } from "../dom.js";
import { formatSentence } from "../format.js";
import { POLL_TIMEOUT_MS, runPeriodically } from "../polling.js";
import { createAnnotatedFrame } from "./annotated-frame.js";
import { createStatusBadges } from "./source-status.js";

const FRAME_INTERVAL_MS = 150;
/** After a repeated frame or an error. Long polling would exhaust the connections per host. */
const BACKOFF_MS = 500;
/** A frame is outdated if its age exceeds the camera's frame interval by this margin. */
const FRAME_AGE_MARGIN_S = 4;

const OVERLAY_TEXTS = {
  connecting: "Connecting…",
  stalled: "No new picture is arriving.",
  unknown: "The state of this camera is unknown.",
};

export function createCameraCard(source, viewSignal) {
  const controller = new AbortController();
  const signal = AbortSignal.any([viewSignal, controller.signal]);
  const frame = createAnnotatedFrame(`What ${source} shows now`);
  const [overlay, lagLabel, badges] = [h("p.overlay"), h("span.muted"), createStatusBadges(source)];
  const caption = h("figcaption", {}, h("h2", {}, source), lagLabel, badges.element);
  const preview = h("div.preview", {}, frame.element, overlay);
  const element = h("figure.card.camera", {}, preview, caption);
  let [status, frameState, frameId, nextRequestTime] = [null, "live", null, 0];

  function showStatus() {
    const { state: cameraState = "unknown", problem, lag_s: lagS } = status.camera;
    const state = cameraState === "live" ? frameState : cameraState;
    badges.update(state, status.drift_cause);
    overlay.hidden = state === "live";
    overlay.textContent = state === "failing" ? formatSentence(problem) : OVERLAY_TEXTS[state];
    lagLabel.textContent = state === "live" ? `${Math.round(lagS * 1000)} ms behind` : "";
  }

  async function loadFrame() {
    const { top, bottom } = element.getBoundingClientRect();
    const isVisible = bottom > 0 && top < innerHeight;
    if (status.camera.state !== "live" || !isVisible || performance.now() < nextRequestTime) return;
    const maxAgeS = (status.camera.frame_interval_s ?? Infinity) + FRAME_AGE_MARGIN_S;
    const data = await getJson("live/frame", { source }, signal, { timeoutMs: POLL_TIMEOUT_MS });
    if (data.frame_id === frameId) nextRequestTime = performance.now() + BACKOFF_MS;
    await frame.showFrame(data);
    frameId = data.frame_id;
    frameState = data.age_s > maxAgeS ? "stalled" : "live";
    showStatus();
  }

  function handleFrameError(error) {
    nextRequestTime = performance.now() + BACKOFF_MS;
    const unavailableState = frameId === null ? "connecting" : "stalled";
    frameState = error.status === 503 ? unavailableState : "unknown";
    showStatus();
  }

  function update(newStatus) {
    status = newStatus;
    // After an interruption, the old frame stays covered until a new one is shown.
    if (status.camera.state !== "live" && frameId !== null) frameState = "connecting";
    showStatus();
  }

  runPeriodically(FRAME_INTERVAL_MS, signal, loadFrame, handleFrameError);
  return { element, update, dispose: () => controller.abort() };
}
