"""Where a request comes from."""

from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from starlette.requests import Request

from cxrcap.settings import Settings

Address = IPv4Address | IPv6Address


def parsed(text: str) -> Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _peer(request: Request) -> Address | None:
    return parsed(request.client.host) if request.client else None


def _is_proxy(settings: Settings) -> Callable[[Address], bool]:
    if settings.demo and not settings.proxies:  # a Space's proxies have private addresses
        return lambda address: not address.is_global
    return lambda address: any(address in network for network in settings.proxies)


def comes_through_proxy(request: Request, settings: Settings) -> bool:
    return bool((peer := _peer(request)) and _is_proxy(settings)(peer))


def caller_address(request: Request, settings: Settings) -> str:
    """The nearest hop that is no trusted proxy. Hops beyond it are the caller's own claim."""
    address, is_proxy = _peer(request), _is_proxy(settings)
    hops = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    while address and is_proxy(address) and hops and (earlier := parsed(hops.pop())):
        address = earlier
    if isinstance(address, IPv6Address) and address.is_global:  # one line has a whole /64
        return str(ip_network((address, 64), strict=False))
    return str(address)
