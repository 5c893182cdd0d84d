// The Live view: the daemon's sources and the latest sightings, both polled.

import { getJson } from "../api.js";
import { h, renderEmptyState, renderHeading } from "../dom.js";
import { formatCount } from "../format.js";
import { createKeyedList } from "../keyed-list.js";
import { createErrorBanner, POLL_INTERVAL_MS, pollJson } from "../polling.js";
import { hasRole } from "../session.js";
import { createCameraCard } from "./camera-card.js";
import { renderConversionNotice } from "./conversion-notice.js";
import { renderSetupNotice } from "./setup-notice.js";
import { renderSightingFeed } from "./sighting-feed.js";
import { createSourceRow } from "./source-status.js";

export async function renderLiveView({ signal, refreshView }) {
  const [initialSources, feed, conversionNotice] = await Promise.all([
    getJson("live", {}, signal),
    renderSightingFeed(signal),
    renderConversionNotice(signal, refreshView),
  ]);
  const [subtitle, cameraGrid, sourceList] = [h("span"), h("div.cameras"), h("ul.directories")];
  const getName = ({ source }) => source;
  const updateCards = createKeyedList(cameraGrid, getName, ({ source }) =>
    createCameraCard(source, signal),
  );
  const updateRows = createKeyedList(sourceList, getName, createSourceRow);
  const hint = hasRole("admin")
    ? h("a", { href: "#/cameras" }, "Add a camera")
    : "An admin can add one.";
  const emptyState = renderEmptyState("live", "This server watches no camera", hint);
  const errorBanner = createErrorBanner();
  let sources = initialSources;

  function showSources(statuses) {
    sources = statuses;
    const cameras = sources.filter(({ kind }) => kind === "camera");
    updateCards(cameras);
    updateRows(sources.filter(({ kind }) => kind !== "camera"));
    emptyState.hidden = sources.some(({ camera }) => camera);
    subtitle.textContent = cameras.length
      ? `Watching ${formatCount(cameras.length, "camera")}`
      : "What is happening now";
    errorBanner.clearError();
  }

  function showUnknownStatus(error) {
    const clearStatus = ({ source, kind, camera }) => ({ source, kind, camera: camera && {} });
    showSources(sources.map(clearStatus));
    errorBanner.showError(error);
  }

  showSources(sources);
  pollJson("live", POLL_INTERVAL_MS, signal, showSources, showUnknownStatus);
  return [
    renderHeading("Live", subtitle),
    renderSetupNotice(signal),
    errorBanner.element,
    h("div.live", {}, h("div", {}, emptyState, cameraGrid, sourceList), feed),
    conversionNotice,
  ];
}
