"""Tells a worker thread that the client of its request has disconnected."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Event

from fastapi import Request


@asynccontextmanager
async def watch_disconnect(request: Request) -> AsyncIterator[Event]:
    """Yield an event that is set when the client disconnects or the block ends.

    The body of `request` must have been read.
    """
    disconnect_event = Event()

    async def wait_for_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        disconnect_event.set()

    watcher = asyncio.create_task(wait_for_disconnect())
    try:
        yield disconnect_event
    finally:
        watcher.cancel()
        disconnect_event.set()  # a thread outlives its request when the server stops
