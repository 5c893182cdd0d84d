// Searching and sorting of names.

const COLLATOR = new Intl.Collator(undefined, { numeric: true });

// Letters that Unicode does not decompose into a base letter and a diacritic.
const BASE_LETTERS = {
  ß: "ss", æ: "ae", œ: "oe", þ: "th", ø: "o", đ: "d", ð: "d", ı: "i", ł: "l",
  ħ: "h", ŧ: "t", ŋ: "n", ə: "e", ɛ: "e", ɔ: "o", ɓ: "b", ɗ: "d", ɖ: "d",
  ƙ: "k", ƴ: "y", ς: "σ",
};
// Letters that have a second ASCII spelling, as in "Mueller" for "Müller".
const DIGRAPHS = { ä: "ae", ö: "oe", ü: "ue", ø: "oe", å: "aa", đ: "dj" };
const APOSTROPHES = /['`´‘’‛′ʹʻʼʾʿ]/gu;
const SEPARATORS = /[\s\p{P}−]+/u;

export const compareNames = COLLATOR.compare;

/** Return a copy of `items`, sorted by their `name` in the order of the browser's locale. */
export const sortByName = (items) => items.toSorted((a, b) => compareNames(a.name, b.name));

/** Return the `items` whose `name` matches `searchText`, as `matchesName` defines it. */
export function filterByName(items, searchText) {
  const isMatch = createMatcher(searchText);
  return items.filter(({ name }) => isMatch(name));
}

/**
 * Return whether `name` contains each word of `searchText`, in any order. Case, diacritics,
 * apostrophes and hyphens are ignored. An empty `searchText` matches every name.
 */
export const matchesName = (name, searchText) => createMatcher(searchText)(name);

/** Like `filterByName`, but names with a word that starts with `searchText` come first. */
export function rankByName(items, searchText) {
  const [firstTerm = ""] = splitWords(searchText);
  const hasPrefix = ({ name }) => splitWords(name).some((word) => word.startsWith(firstTerm));
  const matches = filterByName(items, searchText);
  return [...matches.filter(hasPrefix), ...matches.filter((item) => !hasPrefix(item))];
}

function createMatcher(searchText) {
  const terms = splitWords(searchText);
  if (!terms.length) return (name) => name.includes(searchText.trim());
  return (name) => {
    const spellings = new Set([name.toLowerCase(), replaceLetters(name.normalize(), DIGRAPHS)]);
    const wordLists = [...spellings].map(splitWords);
    return terms.every((term) => wordLists.some((words) => containsTerm(words, term)));
  };
}

/** `term` can span several words if it starts at the beginning of one, as "annemarie" does. */
function containsTerm(words, term) {
  return words.some(
    (word, index) => word.includes(term) || words.slice(index).join("").startsWith(term),
  );
}

function splitWords(text) {
  const decomposedText = text.replace(APOSTROPHES, "").normalize("NFKD");
  const baseText = decomposedText.replace(/[\p{Mn}\p{Cf}]/gu, "");
  return replaceLetters(baseText, BASE_LETTERS).split(SEPARATORS).filter(Boolean);
}

function replaceLetters(text, replacements) {
  return text.toLowerCase().replace(/\P{ASCII}/gu, (letter) => replacements[letter] ?? letter);
}
