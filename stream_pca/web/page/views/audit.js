// The Audit view: who changed, erased, exported or searched what.

import { getJson } from "../api.js";
import { createDayRange } from "../day-range.js";
import { focusFirstControl, h, renderEmptyState, renderHeading } from "../dom.js";
import { renderButton } from "../feedback.js";
import { renderField, renderSelect } from "../form-fields.js";
import { replaceQuery } from "../history.js";
import { loadPeople } from "../name-input.js";
import { createQueryResults } from "../query-results.js";
import { ACTION_LABELS, ACTOR_LABELS, formatActor, renderAuditEntry } from "./audit-entry.js";

const PAGE_SIZE = 100;

export async function renderAuditView({ query, signal, state }) {
  const tokens = await getJson("tokens", {}, signal);
  const actionSelect = renderSelect({ "": "Any action", ...ACTION_LABELS }, query.action);
  const actorSelect = renderSelect({ "": "Anyone" });
  const range = createDayRange(query);
  const results = createQueryResults(signal, loadResults);

  /** The entries also supply actors, because a revoked token is not listed. */
  function addActorOptions(actors) {
    const knownActors = [...actorSelect.options].map(({ value }) => value);
    for (const value of new Set(actors))
      if (!knownActors.includes(value)) actorSelect.add(h("option", { value }, formatActor(value)));
  }

  async function loadResults(requestSignal) {
    const filter = { action: actionSelect.value, actor: actorSelect.value, ...range.getTimes() };
    const list = h("ul.rows.card", { ariaLabel: "Entries" });
    const moreButton = renderButton("button.load-more", "Show more", showMore);
    let lastId;

    async function appendPage() {
      const pageQuery = { ...filter, before_id: lastId, limit: PAGE_SIZE + 1 };
      const entries = await getJson("audit", pageQuery, requestSignal);
      const people = await loadPeople(requestSignal); // after the entries, to cover all their ids
      const namesById = new Map(people.map(({ id, name }) => [id, name]));
      const page = entries.slice(0, PAGE_SIZE);
      list.append(...page.map((entry) => renderAuditEntry(entry, namesById)));
      addActorOptions(page.map(({ actor }) => actor));
      moreButton.hidden = entries.length <= PAGE_SIZE;
      lastId = page.at(-1)?.id;
    }

    async function showMore() {
      await appendPage();
      state.itemCount = list.children.length;
      if (moreButton.hidden) focusFirstControl();
    }

    do await appendPage();
    while (!moreButton.hidden && list.children.length < state.itemCount);
    if (list.children.length) return [list, moreButton];
    return renderEmptyState(
      "audit",
      "No entry matches",
      "Changes, exports and searches are listed.",
    );
  }

  function applyFilter() {
    delete state.itemCount;
    replaceQuery({ action: actionSelect.value, actor: actorSelect.value, ...range.getDates() });
    results.reload();
  }

  const tokenActors = tokens.map(({ name }) => `token:${name}`);
  addActorOptions([...Object.keys(ACTOR_LABELS), ...tokenActors, query.actor ?? ""]);
  actorSelect.value = query.actor ?? "";
  const fields = [
    ...range.fields,
    renderField("Action", actionSelect),
    renderField("By", actorSelect),
  ];
  await results.reload();
  return [
    renderHeading("Audit log", "Who changed, exported or searched what"),
    h("div.query-fields", { onchange: applyFilter }, fields),
    results.element,
  ];
}
