"""Makes a server on loopback seem far away."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable


class DistantServer:
    """Relays connections to `url`, and holds back each HTTP request for `seconds`.

    It does not parse HTTP, so that it takes little of the processor from what is being measured: a request starts with
    the first bytes that a client sends after a reply.
    """

    def __init__(self, url: str, seconds: float) -> None:
        self.requests = 0
        self._port, self._seconds = int(url.rpartition(":")[2]), seconds
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", 0, backlog=512))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        is_between_requests = True

        async def before_request_bytes() -> None:
            nonlocal is_between_requests
            if is_between_requests:
                is_between_requests = False
                self.requests += 1
                await asyncio.sleep(self._seconds)

        async def before_reply_bytes() -> None:
            nonlocal is_between_requests
            is_between_requests = True

        await asyncio.gather(
            _pump(from_client, to_server, before_request_bytes), _pump(from_server, to_client, before_reply_bytes)
        )


async def _pump(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, before: Callable[[], Awaitable[None]]
) -> None:
    with contextlib.suppress(ConnectionError), contextlib.closing(sink):
        while data := await source.read(1 << 18):
            await before()
            sink.write(data)
            await sink.drain()
