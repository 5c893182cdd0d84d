// Keyed reconciliation of a polled list. An element that stays is not moved, and keeps the focus.

/**
 * Return a function that makes the children of `container` match an array of items.
 * `createEntry(item)` returns `{ element, update, dispose }`, of which the functions are optional.
 * `update(item)` is called for new entries too.
 */
export function createKeyedList(container, getKey, createEntry) {
  let entries = new Map();

  return (items) => {
    const previousEntries = entries;
    entries = new Map();
    for (const item of items) {
      const entry = previousEntries.get(getKey(item)) ?? createEntry(item);
      entry.update?.(item);
      entries.set(getKey(item), entry);
    }
    for (const [key, entry] of previousEntries) {
      if (entries.has(key)) continue;
      entry.element.remove();
      entry.dispose?.();
    }
    [...entries.values()].forEach(({ element }, index) => {
      const nextElement = container.children[index] ?? null;
      if (nextElement !== element) container.insertBefore(element, nextElement);
    });
  };
}
