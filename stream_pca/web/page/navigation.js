// The navigation: a sidebar, or on a phone a tab bar with a "More" menu.

import { h, renderIcon, setChildren } from "./dom.js";
import { ROUTES } from "./routes.js";
import { getCaller, hasRole } from "./session.js";

const nav = document.querySelector("nav");
const moreButton = h("button.borderless", { ariaExpanded: "false" }, renderIcon("more"), "More");
const isMenuOpen = () => moreButton.ariaExpanded === "true";
let renderedCaller = null;

export function updateNavigation(currentRoute) {
  if (renderedCaller !== getCaller()) renderLinks();
  for (const link of nav.querySelectorAll("a"))
    link.ariaCurrent = link.hash === `#/${currentRoute.path}` ? "page" : null;
}

function renderLinks() {
  renderedCaller = getCaller();
  const routes = ROUTES.filter(({ icon, role }) => icon && hasRole(role));
  const renderLink = ({ path, icon, title }) =>
    h("a", { href: `#/${path}` }, renderIcon(icon), title);
  const primaryLinks = routes.filter(({ isPrimary }) => isPrimary).map(renderLink);
  const secondaryLinks = routes.filter(({ isPrimary }) => !isPrimary).map(renderLink);
  setChildren(nav, primaryLinks, moreButton, h("div.secondary-links", {}, secondaryLinks));
  document.querySelector("#caller").textContent = renderedCaller?.role ?? "";
}

addEventListener("click", ({ target }) => {
  moreButton.ariaExpanded = String(moreButton.contains(target) && !isMenuOpen());
});
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || !isMenuOpen()) return;
  moreButton.ariaExpanded = "false";
  moreButton.focus();
});
