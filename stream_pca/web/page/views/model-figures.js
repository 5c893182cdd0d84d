// The figures of the Model view, which the server renders.

import { getJson } from "../api.js";
import { h, renderSpinner, setChildren } from "../dom.js";
import { renderButton } from "../feedback.js";
import { formatSentence, TIME_ZONE } from "../format.js";

const DARK_MODE_QUERY = matchMedia("(prefers-color-scheme: dark)");
const FIGURES_TIMEOUT_MS = 180_000;

/** `updateFigures(model)` loads the figures if the generation or an alarm has changed. */
export function createFigureGrids(viewSignal) {
  const [sourceGrid, modelGrid] = [h("div.figures"), h("div.figures")];
  let [controller, loadedKey] = [new AbortController(), null];

  async function loadFigures() {
    controller.abort();
    controller = new AbortController();
    const signal = AbortSignal.any([viewSignal, controller.signal]);
    setChildren(sourceGrid);
    if (!modelGrid.querySelector("section"))
      setChildren(modelGrid, renderSpinner("Drawing the figures"));
    const query = { dark: DARK_MODE_QUERY.matches, time_zone: TIME_ZONE };
    try {
      const options = { timeoutMs: FIGURES_TIMEOUT_MS };
      const figures = await getJson("model/figures", query, signal, options);
      // The drift list replaces the figure "sources".
      setChildren(sourceGrid, figures.filter(({ id }) => /^source-/.test(id)).map(renderFigure));
      setChildren(modelGrid, figures.filter(({ id }) => !/^source/.test(id)).map(renderFigure));
    } catch (error) {
      if (signal.aborted) return;
      const banner = h("p.banner.error", {}, formatSentence(error.message));
      const retryButton = renderButton("button", "Try again", loadFigures);
      setChildren(modelGrid, h("div", {}, banner, retryButton));
    }
  }

  function updateFigures({ generation, sources }) {
    const checkedSources = sources.filter(({ drifting }) => drifting !== null);
    const alarms = checkedSources.map(({ source, cause, since }) => [source, cause, since]);
    const key = JSON.stringify([generation, alarms]);
    if (key !== loadedKey) loadFigures();
    loadedKey = key;
  }

  DARK_MODE_QUERY.addEventListener("change", loadFigures, { signal: viewSignal });
  return { sourceGrid, modelGrid, updateFigures };
}

function renderFigure({ title, caption, images }) {
  const image = images.length && h("img");
  const showImage = (index) =>
    Object.assign(image, { src: images[index].url, alt: images[index].label });
  const middle = Math.floor(images.length / 2);
  if (image) showImage(middle);
  const oninput = () => (slider.ariaValueText = showImage(slider.valueAsNumber).alt);
  const slider =
    images.length > 1 &&
    h("input", { type: "range", max: images.length - 1, value: middle, ariaLabel: title, oninput });
  return h("section.card", {}, h("h2", {}, title), image, slider, h("p.muted", {}, caption));
}
