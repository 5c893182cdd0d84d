// Locale-aware formatting of counts, times and messages.

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
});

const ORDINAL_WORDS = "first second third fourth fifth sixth seventh eighth ninth tenth".split(" ");
const ORDINAL_SUFFIXES = { one: "st", two: "nd", few: "rd", other: "th" };
const ORDINAL_RULES = new Intl.PluralRules("en", { type: "ordinal" });

/** The IANA name of the browser's time zone, in which the page shows every time. */
export const TIME_ZONE = TIME_FORMAT.resolvedOptions().timeZone;

export function formatOrdinal(number) {
  return ORDINAL_WORDS[number - 1] ?? `${number}${ORDINAL_SUFFIXES[ORDINAL_RULES.select(number)]}`;
}

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString()} ${count === 1 ? singular : plural}`;
}

/** The date is omitted if `isoTime` is today. */
export function formatTime(isoTime) {
  const time = new Date(isoTime);
  const isToday = time.toDateString() === new Date().toDateString();
  return (isToday ? TIME_FORMAT : DATE_TIME_FORMAT).format(time);
}

/** Return "1:03 – 1:07", or the start and the duration of a span shorter than a minute. */
export function formatTimeSpan(isoStart, isoEnd) {
  const [start, end] = [new Date(isoStart), new Date(isoEnd)];
  const durationS = Math.round((end - start) / 1000);
  if (durationS < 1) return formatTime(start);
  if (durationS < 60) return `${formatTime(start)} for ${durationS}\u00a0s`;
  const isSameDay = start.toDateString() === end.toDateString();
  return `${formatTime(start)} – ${(isSameDay ? TIME_FORMAT : DATE_TIME_FORMAT).format(end)}`;
}

export const formatDate = (isoTime) => DATE_FORMAT.format(new Date(isoTime));

export const capitalizeText = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The server's messages start in lower case and have no final period. */
export function formatSentence(message) {
  const startsWithLiteral = /^\w+(=|:\/\/)/.test(message); // a URL, or key=value
  const text = startsWithLiteral ? message : capitalizeText(message);
  return text + (/[.?]$/.test(message) ? "" : ".");
}
