// The router, which renders the view that the URL fragment names.

import { focusFirstControl, h, renderEmptyState, renderSpinner, setChildren } from "./dom.js";
import { formatSentence } from "./format.js";
import { activateHistoryEntry } from "./history.js";
import { updateNavigation } from "./navigation.js";
import { ROUTES } from "./routes.js";
import { hasRole, loadCaller } from "./session.js";

const main = document.querySelector("main");
let viewController = new AbortController();
let currentEntry = null;

export function showCurrentView() {
  currentEntry = activateHistoryEntry();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  setChildren(main, renderSpinner("Loading"));
  return renderView(currentEntry.scrollY);
}

/** Render the view again. Its elements stay until the new ones are ready, and dialogs stay open. */
export const refreshCurrentView = () => renderView();

async function renderView(restoredScrollY) {
  viewController.abort();
  const { signal } = (viewController = new AbortController());
  main.dataset.isRendering = "true";
  const entry = currentEntry;
  const [path, queryString] = location.hash.slice(2).split("?");
  const route = ROUTES.find((candidate) => candidate.path === path) ?? ROUTES[0];
  document.title = `${route.title} · stream-pca`;

  const query = Object.fromEntries(new URLSearchParams(queryString));
  const refreshView = () => entry === currentEntry && refreshCurrentView();
  const context = { query, signal, refreshView, state: entry.state };
  const elements = await renderRoute(route, context).catch((error) => [
    renderEmptyState("warning", "This could not be loaded", formatSentence(error.message)),
    h("button.load-more", { onclick: refreshView }, "Try again"),
  ]);
  if (signal.aborted) return;
  delete main.dataset.isRendering;
  const top = restoredScrollY ?? scrollY;
  setChildren(main, elements);
  scrollTo({ top });
  focusFirstControl();
}

async function renderRoute(route, context) {
  await loadCaller(context.signal);
  updateNavigation(route);
  if (hasRole(route.role)) return route.render(context);
  const hint = `${route.title} needs a token with the ${route.role} role.`;
  return [renderEmptyState("tokens", "Your role cannot open this", hint)];
}
