// DOM construction. Strings become text nodes only, so a name is never parsed as markup.

import { ICON_PATHS } from "./icons.js";

/**
 * Create an element in hyperscript notation: `h("p.muted", { title }, "text")`.
 * `selector` is a tag with classes, `properties` are DOM properties. Falsy children are omitted.
 */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return setChildren(element, ...children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return setChildren(element, ...children);
}

export function renderIcon(name) {
  const path = createSvgElement("path", { d: ICON_PATHS[name] });
  return createSvgElement("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, path);
}

export function renderHeading(title, subtitle, ...actions) {
  const titles = h("div", {}, h("h1", { tabIndex: -1 }, title), h("p.muted", {}, subtitle));
  return h("div.heading", {}, titles, h("div.actions", {}, ...actions));
}

export function renderEmptyState(iconName, title, hint) {
  return h("div.empty-state", {}, renderIcon(iconName), h("h2", {}, title), h("p.muted", {}, hint));
}

export function renderSpinner(label) {
  return h("p.loading", { role: "status" }, label);
}

/** `status` is "success", "warning", "error" or "neutral". */
export function renderBadge(status, label) {
  return h(`span.badge.${status}`, {}, label);
}

/**
 * Append the first `pageSize` of `items` to `list`. Return a button that appends the next page.
 * `state.itemCount` records how many items are appended, and restores them in a later call.
 */
export function paginateList(list, items, pageSize, renderItem, label = "Show more", state = {}) {
  let offset = 0;
  const onclick = () => focusFirstControl(appendPage()[0]);
  const moreButton = h("button.load-more", { type: "button", onclick });
  function appendPage(itemCount = pageSize) {
    const page = items.slice(offset, offset + itemCount);
    const elements = page.map((item, index) => renderItem(item, offset + index));
    state.itemCount = offset += itemCount;
    list.append(...elements);
    moreButton.hidden = offset >= items.length;
    moreButton.textContent = `${label} (${(items.length - offset).toLocaleString()})`;
    return elements;
  }
  appendPage(state.itemCount);
  return moreButton;
}

/** Focus the first control in `element`, or else the heading. Call it if the focus is removed. */
export function focusFirstControl(element) {
  const target = element?.querySelector("a, button, input") ?? document.querySelector("main h1");
  target?.focus({ preventScroll: true });
}
