// The name input, and the cached list of enrolled people from which it suggests names.

import { getJson } from "./api.js";
import { h } from "./dom.js";
import { attachSuggestions } from "./name-suggestions.js";
import { rankByName, sortByName } from "./names.js";

const MAX_SUGGESTION_COUNT = 6;

let people = [];

/** Update the cache, and return the enrolled people in alphabetical order. */
export async function loadPeople(signal) {
  return (people = sortByName(await getJson("people", {}, signal)));
}

/** Return the cached person whom the server would select for the name `text`. */
export function findPerson(text) {
  const normalizedName = text.trim().normalize();
  const exactMatch = people.find(({ name }) => name === normalizedName);
  return exactMatch ?? people.find(({ name }) => foldCase(name) === foldCase(normalizedName));
}

/** Return the fields that make a write fail if `text` has ceased to mean the cached person. */
export function getAssignmentTarget(text) {
  const person = findPerson(text);
  return person ? { name: person.name, person_id: person.id } : { name: text, create_only: true };
}

/** As in the server's case folding, "ß" equals "ss", and the dotless "ı" differs from "i". */
const foldCase = (name) => name.toLowerCase().replace(/[^ı]+/g, (text) => text.toUpperCase());

function listSuggestions(text) {
  if (!text.trim()) return [];
  const exactMatch = findPerson(text);
  const others = rankByName(people, text).filter((person) => person !== exactMatch);
  const matches = exactMatch && others.length ? [exactMatch, ...others] : others;
  return matches.slice(0, MAX_SUGGESTION_COUNT).map(({ name }) => name);
}

export function renderNameInput(properties = {}, { hasSuggestions = true } = {}) {
  const defaults = { required: true, maxLength: 200, autocomplete: "off", spellcheck: false };
  const input = h("input", { ...defaults, ...properties });
  if (hasSuggestions) attachSuggestions(input, listSuggestions);
  return input;
}
