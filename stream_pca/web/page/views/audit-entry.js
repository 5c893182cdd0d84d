// The row of one audit entry.

import { h } from "../dom.js";

export const ACTION_LABELS = {
  enroll: "Enrolled",
  replace_face: "Replaced a face",
  remove_face: "Removed a face",
  rename: "Renamed",
  merge: "Merged",
  forget: "Forgot",
  export: "Exported a person",
  assign: "Named sightings",
  undo_assign: "Undid a naming",
  correct: "Corrected a sighting",
  dismiss: "Dismissed sightings",
  undo_dismiss: "Undid a dismissal",
  undo_non_face: "Undid “Not a face”",
  search: "Searched",
  export_sightings: "Exported sightings",
  export_attendance: "Exported attendance",
  learn: "Learned faces",
  rebuild: "Rebuilt the model",
  convert: "Converted the features",
  accept_drift: "Accepted drift",
  backup: "Made a backup",
  restore: "Restored a backup",
  set_retention: "Changed the retention",
  create_token: "Created a token",
  revoke_token: "Revoked a token",
  sign_out: "Signed out",
  add_source: "Added a camera",
  update_source: "Edited a camera",
  remove_source: "Removed a camera",
  test_source: "Tested a camera",
  add_receiver: "Added a receiver",
  remove_receiver: "Removed a receiver",
  test_alert: "Sent a test alert",
};

export const ACTOR_LABELS = {
  token: "The primary token",
  command: "The command",
  daemon: "The daemon",
  library: "The library",
};

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});

export function formatActor(actor) {
  if (Object.hasOwn(ACTOR_LABELS, actor)) return ACTOR_LABELS[actor];
  return actor.replace(/^token:(.*)/s, "Token “$1”");
}

/** `namesById` is a `Map` of the enrolled people. */
export function renderAuditEntry(entry, namesById) {
  const formatPerson = (id) => namesById.get(id) ?? `person ${id} (not enrolled)`;

  function formatDetail([key, value]) {
    if (key === "into_person_id") return `into ${formatPerson(value)}`;
    if (Array.isArray(value)) return `${key.replace(/_ids$/, " count")}: ${value.length}`;
    const text = typeof value === "boolean" ? (value ? "yes" : "no") : value;
    return `${key.replaceAll("_", " ")}: ${text}`;
  }

  const { action, actor, time, person_id: personId } = entry;
  const person = namesById.has(personId)
    ? h("a", { href: `#/people?id=${personId}` }, formatPerson(personId))
    : personId && formatPerson(personId);
  const subject = person || entry.source || entry.token_name;
  const details = Object.entries(entry.details).filter(([, value]) => value !== null);
  const caption = [
    TIME_FORMAT.format(new Date(time)),
    formatActor(actor),
    ...details.map(formatDetail),
  ];
  const title = h(
    "p",
    {},
    h("strong", {}, ACTION_LABELS[action] ?? action),
    subject && [" ", subject],
  );
  return h("li", {}, h("div", {}, title, h("p.muted", {}, caption.join(" · "))));
}
