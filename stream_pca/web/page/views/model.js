// The Model view: the drift of each source, then the statistics and figures of the subspace.

import { getJson, LONG_TIMEOUT_MS, postJson } from "../api.js";
import { h, renderHeading, setChildren } from "../dom.js";
import { renderButton, showToast } from "../feedback.js";
import { formatSentence, formatTime } from "../format.js";
import { createErrorBanner, pollJson } from "../polling.js";
import { hasRole } from "../session.js";
import { renderConversionNotice } from "./conversion-notice.js";
import { createDriftList } from "./drift-list.js";
import { createFigureGrids } from "./model-figures.js";

/** Each request updates the drift monitors. */
const MODEL_POLL_INTERVAL_MS = 3000;

export async function renderModelView({ query, signal, refreshView }) {
  const [initialModel, conversionNotice] = await Promise.all([
    getJson("model", {}, signal),
    renderConversionNotice(signal, refreshView),
  ]);
  const [subtitle, statistics, errorBanner] = [h("span"), h("dl.statistics"), createErrorBanner()];
  const driftList = createDriftList(query.source, refreshView);
  const figures = createFigureGrids(signal);

  function showModel(model) {
    subtitle.textContent = `Generation ${model.generation}, built ${formatTime(model.time)}`;
    if (statistics.dataset.generation !== String(model.generation))
      setChildren(statistics, renderStatistics(model));
    statistics.dataset.generation = model.generation;
    driftList.showStatuses(model.sources);
    figures.updateFigures(model);
    errorBanner.clearError();
  }

  function showUnknownStatus(error) {
    driftList.showUnknownStatus();
    errorBanner.showError(error);
  }

  async function rebuildModel() {
    const options = { timeoutMs: LONG_TIMEOUT_MS };
    const { message, accepted } = await postJson("model/rebuild", undefined, {}, options);
    showToast(formatSentence(message), !accepted);
    refreshView();
  }

  showModel(initialModel);
  pollJson("model", MODEL_POLL_INTERVAL_MS, signal, showModel, showUnknownStatus);
  const rebuildButton = hasRole("admin") && renderButton("button", "Rebuild now", rebuildModel);
  return [
    renderHeading("Model", subtitle, rebuildButton),
    errorBanner.element,
    h("h2.section-title", {}, "Drift of each source"),
    driftList.element,
    figures.sourceGrid,
    h("h2.section-title", {}, "What the model has learned"),
    conversionNotice,
    statistics,
    figures.modelGrid,
  ];
}

function renderStatistics(model) {
  return Object.entries({
    "faces learned": model.samples.toLocaleString(),
    components: model.components.toLocaleString(),
    "of the variance explained": `${(100 * model.explained_variance).toFixed(1)}%`,
    "above the noise edge": model.above_edge.toLocaleString(),
  }).map(([label, value]) => h("div.card", {}, h("dt.muted", {}, label), h("dd", {}, value)));
}
