// The offer to name the strangers' sightings that show a person who has just been enrolled.

import { getJson, postJson } from "../api.js";
import { focusFirstControl, h, setChildren } from "../dom.js";
import { runAction } from "../feedback.js";
import { formatCount } from "../format.js";
import { explainConflict, isConflict } from "../person-conflicts.js";
import { createSightingPicker } from "./sighting-picker.js";

const CONFLICT_MESSAGE =
  "Nothing was named, because some of these sightings were changed elsewhere";

export function renderEarlierSightings(person, initialIds) {
  const [content, status] = [h("div"), h("p", { role: "status" })];
  const errorElement = h("p.error-message", { role: "alert" });

  function showOffer(sightingIds, uncheckedIds) {
    if (!sightingIds.length) return setChildren(content);
    const picker = createSightingPicker(sightingIds, updateLabel, uncheckedIds);
    const action = () => assignSelection(picker, sightingIds);
    const onclick = () => runAction(button, action, errorElement);
    const button = h("button", { type: "button", onclick });
    function updateLabel() {
      button.textContent = `Name ${formatCount(picker.getSelectedIds().length, "sighting")}`;
    }
    updateLabel();
    const countText = formatCount(sightingIds.length, "earlier sighting");
    const question = `${countText} of a stranger may show ${person.name}. Untick any that do not.`;
    setChildren(content, h("p", {}, question), picker.element, button);
  }

  async function assignSelection(picker, offeredIds) {
    const sightings = picker.requireSelectedIds();
    const target = { name: person.name, person_id: person.id };
    try {
      await postJson("sightings/assign", { ...target, sightings, expected: { person_id: null } });
    } catch (error) {
      throw isConflict(error) ? await handleConflict(error, picker) : error;
    }
    status.textContent = `Named ${formatCount(sightings.length, "sighting")} as ${person.name}.`;
    const remainingIds = offeredIds.filter((id) => !sightings.includes(id));
    const uncheckedIds = picker.getUncheckedIds();
    showOffer(remainingIds.filter((id) => !uncheckedIds.includes(id)));
    focusFirstControl(section.closest("form").querySelector(".actions"));
  }

  /** Update the offer, and return the error to show. */
  async function handleConflict(error, picker) {
    const explanation = await explainConflict(error, [person]);
    if (explanation !== error) return explanation;
    const matches = await getJson("sightings/earlier", { person_id: person.id });
    showOffer(
      matches.map(({ id }) => id),
      picker.getUncheckedIds(),
    );
    return new Error(CONFLICT_MESSAGE);
  }

  showOffer(initialIds);
  const properties = { ariaLabel: "Earlier sightings" };
  const section = h("section.earlier-sightings", properties, status, content, errorElement);
  return section;
}
