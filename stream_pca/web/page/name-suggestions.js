// An ARIA combobox. A native datalist matches substrings only, so "lukasz" would miss "Łukasz".

import { h, setChildren } from "./dom.js";

const LISTBOX_ID = "name-suggestions";

/** Show `listSuggestions(input.value)` while the user types. A selection fires `input`. */
export function attachSuggestions(input, listSuggestions) {
  const listbox = h("ul.suggestions.card", {
    id: LISTBOX_ID,
    role: "listbox",
    ariaLabel: "Suggestions",
    popover: "manual",
    onmousedown: (event) => event.preventDefault(), // keeps the focus in the input
  });
  let activeIndex = -1;
  let layoutController = null;

  function closeListbox() {
    layoutController?.abort();
    listbox.remove();
    input.ariaExpanded = "false";
    input.removeAttribute("aria-activedescendant");
    activeIndex = -1;
  }

  function openListbox() {
    closeListbox();
    const names = listSuggestions(input.value);
    if (!names.length || document.activeElement !== input) return;
    // Outside a modal dialog the listbox would be inert, and a label would include its text.
    input.closest("dialog, main").append(setChildren(listbox, names.map(renderOption)));
    listbox.showPopover();
    input.ariaExpanded = "true";
    const { signal } = (layoutController = new AbortController());
    for (const type of ["scroll", "resize"])
      addEventListener(type, positionListbox, { capture: true, signal });
    positionListbox();
  }

  function positionListbox() {
    const { left, top, bottom, width } = input.getBoundingClientRect();
    Object.assign(listbox.style, { left: `${left}px`, width: `${width}px` });
    const height = listbox.offsetHeight;
    const isAbove = bottom + height > visualViewport.offsetTop + visualViewport.height;
    listbox.style.top = `${isAbove && top > height ? top - height : bottom}px`;
  }

  function renderOption(name, index) {
    function onclick() {
      input.value = name;
      input.dispatchEvent(new Event("input", { bubbles: true }));
      closeListbox();
    }
    return h("li", { id: `${LISTBOX_ID}-${index}`, role: "option", onclick }, name);
  }

  function activateOption(index) {
    const options = [...listbox.children];
    activeIndex = (index + options.length) % options.length;
    options.forEach((option, each) => (option.ariaSelected = String(each === activeIndex)));
    input.setAttribute("aria-activedescendant", options[activeIndex].id);
  }

  function handleKeyDown(event) {
    if (!listbox.isConnected || event.isComposing) return;
    if (event.key === "ArrowDown") activateOption(activeIndex + 1);
    else if (event.key === "ArrowUp") activateOption(Math.max(activeIndex, 0) - 1);
    else if (event.key === "Escape") closeListbox();
    else if (event.key === "Enter" && activeIndex >= 0) listbox.children[activeIndex].click();
    else return event.key === "Enter" && closeListbox();
    event.preventDefault();
  }

  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", LISTBOX_ID);
  input.addEventListener("input", openListbox);
  input.addEventListener("keydown", handleKeyDown);
  input.addEventListener("blur", closeListbox);
}
