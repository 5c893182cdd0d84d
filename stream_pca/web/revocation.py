"""Ends a long request when its credential is revoked, signed out or expired."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_pca.errors import StoreError
from stream_pca.web.auth import Authenticator
from stream_pca.web.errors import create_unauthorized_error

CHECK_INTERVAL_S = 0.5
"""How often a streaming response verifies its credential. Another process can revoke it."""


class RevocationGuard:
    """Verifies `credential` again while one request runs.

    A body that arrives in parts is refused at its end, so a slow upload cannot outlast a
    revocation. An event stream is verified before each message, so it carries no later event.
    Any streaming response is also verified every `CHECK_INTERVAL_S`.
    """

    def __init__(
        self, authenticator: Authenticator, credential: str, receive: Receive, send: Send
    ) -> None:
        self._authenticator, self._credential = authenticator, credential
        self._receive, self._send = receive, send
        self._is_event_stream = self._is_streaming = self._has_read_body = False

    async def run_request(self, app: ASGIApp, scope: Scope) -> None:
        """Run `app`, and cancel its streaming response if the credential becomes invalid."""
        handler = asyncio.ensure_future(app(scope, self._receive_message, self._send_message))
        try:
            while not (await asyncio.wait([handler], timeout=CHECK_INTERVAL_S))[0]:
                if self._is_streaming and await self._is_revoked():
                    break
            else:
                return handler.result()
        finally:
            handler.cancel()
        await asyncio.wait([handler])
        # A download is left unterminated, so that the client does not take it for complete.
        if self._is_event_stream and self._is_streaming:
            await self._send({"type": "http.response.body"})
        return None

    async def _receive_message(self) -> Message:
        message = await self._receive()
        self._has_read_body |= bool(message.get("body"))
        is_last_part = message["type"] == "http.request" and not message.get("more_body")
        if is_last_part and self._has_read_body and await self._is_revoked():
            raise create_unauthorized_error("the token was revoked during the request")
        return message

    async def _send_message(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            content_type = Headers(scope=message).get("content-type", "")
            self._is_event_stream = content_type.startswith("text/event-stream")
        else:
            self._is_streaming = message.get("more_body", False)
            if self._is_streaming and self._is_event_stream and await self._is_revoked():
                return
        await self._send(message)

    async def _is_revoked(self) -> bool:
        with suppress(StoreError):  # the handler reports the outage, if it uses the store
            return await self._authenticator.authenticate_caller(self._credential) is None
        return False
