"""For proxy variables that httpx2 refuses outright, even where `NO_PROXY` or another variable applies."""

from collections.abc import Callable
from urllib.request import getproxies, proxy_bypass

import httpx2


class UnusableProxy(httpx2.ProxyError):
    pass


class ProxyOnDemand(httpx2.AsyncBaseTransport):
    """Fails only the requests that would go through an unusable proxy."""

    def __init__(self, transport_through: Callable[[str | None], httpx2.AsyncBaseTransport]) -> None:
        self._transport_through = transport_through
        self._transports: dict[str | None, httpx2.AsyncBaseTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxies, url = getproxies(), request.url
        proxy = None if proxy_bypass(url.netloc.decode()) else proxies.get(url.scheme) or proxies.get("all")
        if proxy:  # desktop settings write socks:// for SOCKS 5
            proxy = proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"
        if proxy not in self._transports:
            try:
                self._transports[proxy] = self._transport_through(proxy)
            except (ImportError, ValueError, httpx2.InvalidURL):
                raise UnusableProxy("The proxy cannot be used.", request=request) from None
        return await self._transports[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
