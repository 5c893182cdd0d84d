// The route table, in the order of the navigation.
//
// `role` is the least role that may open the route. A phone shows the routes with `isPrimary` in
// its tab bar, and the others under "More". A route without `icon` has no navigation link.
//
// `render` receives `{ query, signal, refreshView, state }` and resolves to the view's elements.
// `signal` aborts when they are replaced. `state` is an object that survives Back and a refresh.

import { renderAlertsView } from "./views/alerts.js";
import { renderAttendanceView } from "./views/attendance.js";
import { renderAuditView } from "./views/audit.js";
import { renderCamerasView } from "./views/cameras.js";
import { renderLiveView } from "./views/live.js";
import { renderModelView } from "./views/model.js";
import { renderPeopleView } from "./views/people.js";
import { renderSearchView } from "./views/search.js";
import { renderSetupView } from "./views/setup.js";
import { renderSightingsView } from "./views/sightings.js";
import { renderStrangersView } from "./views/strangers.js";
import { renderTokensView } from "./views/tokens.js";

const defineRoute = (path, title, role, render, options) => ({
  path,
  title,
  role,
  render,
  icon: path,
  ...options,
});

export const ROUTES = [
  defineRoute("live", "Live", "viewer", renderLiveView, { isPrimary: true }),
  defineRoute("strangers", "Strangers", "viewer", renderStrangersView, { isPrimary: true }),
  defineRoute("people", "People", "viewer", renderPeopleView, { isPrimary: true }),
  defineRoute("sightings", "Sightings", "viewer", renderSightingsView, { isPrimary: true }),
  defineRoute("search", "Search", "viewer", renderSearchView),
  defineRoute("attendance", "Attendance", "viewer", renderAttendanceView),
  defineRoute("model", "Model", "viewer", renderModelView),
  defineRoute("alerts", "Alerts", "viewer", renderAlertsView),
  defineRoute("cameras", "Cameras", "admin", renderCamerasView),
  defineRoute("tokens", "Tokens", "admin", renderTokensView),
  defineRoute("audit", "Audit log", "admin", renderAuditView),
  defineRoute("setup", "Setup", "admin", renderSetupView),
];
