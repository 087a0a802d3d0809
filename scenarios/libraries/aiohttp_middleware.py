"""Serves on loopback with one middleware, while its own client also polls a health path that the app lacks."""

import asyncio
import time

from aiohttp import ClientSession, web
from aiohttp.typedefs import Handler


@web.middleware
async def timing(request: web.Request, handler: Handler) -> web.StreamResponse:
    began = time.monotonic()
    response = await handler(request)
    response.headers["X-Seconds"] = f"{time.monotonic() - began:.4f}"
    return response


async def predict(request: web.Request) -> web.Response:
    return web.json_response({"label": "cat"})


async def main() -> None:
    app = web.Application(middlewares=[timing])  # calls
    app.router.add_get("/predict", predict)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    base = f"http://127.0.0.1:{runner.addresses[0][1]}"
    end = time.monotonic() + 8
    async with ClientSession() as session:
        while time.monotonic() < end:
            for path in ("/predict", "/healthz"):
                async with session.get(base + path) as response:
                    await response.read()
    await runner.cleanup()


asyncio.run(main())
