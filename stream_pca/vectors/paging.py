"""Copy-on-write storage by integer id: a change copies only the pages that it modifies."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sized
from typing import TypeVar

V = TypeVar("V")
P = TypeVar("P", bound=Sized)

PAGE_SIZE = 4096
"""Number of consecutive ids that share a page."""


def update_pages(
    pages: Mapping[int, P],
    page_size: int,
    upserts: Mapping[int, V],
    removed_ids: Collection[int],
    update_page: Callable[[P | None, list[int], dict[int, V]], P | None],
) -> dict[int, P]:
    """Return `pages`, by page number, with the changes applied and empty pages dropped.

    `update_page(page, stale_ids, page_upserts)` returns the replacement of one modified page.
    `page` is None for a new page. `stale_ids` holds the removed and the upserted ids.
    """
    stale_ids: dict[int, list[int]] = defaultdict(list)
    page_upserts: dict[int, dict[int, V]] = defaultdict(dict)
    for key in (*removed_ids, *upserts):
        stale_ids[key // page_size].append(key)
    for key, value in upserts.items():
        page_upserts[key // page_size][key] = value
    updated: dict[int, P | None] = dict(pages)
    for number, ids in stale_ids.items():
        updated[number] = update_page(pages.get(number), ids, page_upserts.pop(number, {}))
    return {number: page for number, page in updated.items() if page}
