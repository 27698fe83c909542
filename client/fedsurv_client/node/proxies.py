"""What HTTPS_PROXY and NO_PROXY say. urllib's own reading of NO_PROXY knows only names and their endings."""

import ipaddress
import re
import urllib.request
from contextlib import suppress
from fnmatch import fnmatchcase

from fedsurv_common.addresses import is_loopback, split_address


def system_proxy(address: str) -> str | None:
    host, port = split_address(address)
    proxies = urllib.request.getproxies()
    exceptions = re.split(r"[,;\s]+", proxies.get("no", "").lower())
    if is_loopback(host) or any(_covers(exception, host, port) for exception in exceptions if exception):
        return None
    proxy = proxies.get("https")
    return proxy if proxy is None or "://" in proxy else f"http://{proxy}"


def _covers(exception: str, host: str, port: int) -> bool:
    """An exception is a domain, a pattern with *, an address or a range, and may end in a port."""
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", exception):
        if int(with_port[2]) != port:
            return False
        exception = with_port[1]
    exception = exception.replace("[", "").replace("]", "")
    if _is_address(host):
        with suppress(ValueError):
            return ipaddress.ip_address(host) in ipaddress.ip_network(exception, strict=False)
        return fnmatchcase(host, exception)
    domain = exception.removeprefix("*.").strip(".")
    return any(fnmatchcase(host.rstrip("."), pattern) for pattern in (domain, f"*.{domain}"))


def _is_address(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()
