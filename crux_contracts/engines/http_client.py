"""Requests to one URL: the proxy that they take, their credentials and cookies, and compressed replies.

httpx's own client takes twice the CPU time for each request. It is imported only for what few servers need.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

from crux_contracts import __version__
from crux_contracts.engines.access import Access
from crux_contracts.engines.connection import Connection, NoReply, Place
from crux_contracts.engines.protocol import Unavailable

if TYPE_CHECKING:
    import httpx

_PORTS = {"http": 80, "https": 443}
_USUAL_HEADERS = {
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Connection": "keep-alive",
    "User-Agent": f"crux-contracts/{__version__}",
}
_AS_THEY_ARE = "!$%&'()*+,/:;=?@[\\]^|"
"""In a path and its query."""


class Answer(NamedTuple):
    """The names of `headers` are in lower case."""

    status: int
    headers: dict[str, str]
    pieces: Iterator[bytes]


class HttpClient:
    """No proxy is used for a `local` server. Raises `Unavailable`. Threads may share it."""

    def __init__(self, url: str, access: Access, *, local: bool) -> None:
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2].lower().removesuffix(f":{_PORTS[parts.scheme]}")
        self._origin, self._prefix = f"{parts.scheme}://{host}", parts.path.rstrip("/")
        self._first = {"Host": host, **_USUAL_HEADERS}
        self._login = _login("Authorization", parts)
        self._server = _place(parts, access)
        self._proxy, self._proxy_login = None, {}
        if proxy := None if local else _proxy_for(parts):
            self._proxy, self._proxy_login = _place(proxy, access), _login("Proxy-Authorization", proxy)
            if self._proxy.tls:  # Its certificate is most often among the system's.
                self._proxy.tls.load_default_certs()
        self._has_cookies = False

    def send(
        self,
        connection: Connection,
        path: str,
        headers: Mapping[str, str],
        body: bytes | Iterable[bytes] | None,
    ) -> Answer:
        """A GET where there is no body. Of two headers with one name, the later is sent."""
        target = quote(f"{self._prefix}/{path.lstrip('/')}", _AS_THEY_ARE)
        url = self._origin + target
        sent = [self._first, _framing(body), self._cookie(url), headers, self._login]
        connection.open(self._proxy or self._server)
        if self._proxy and self._server.tls:
            connection.tunnel(self._server, self._proxy_login)
        elif self._proxy:
            target, sent = url, [self._proxy_login, *sent]
        named = {pair[0].lower(): pair for one in sent for pair in one.items()}
        response = connection.ask("GET" if body is None else "POST", target, named.values(), body or b"")
        got: dict[str, str] = {}
        for name, value in ((name.decode(), _text(value)) for name, value in response.headers):
            got[name] = f"{got[name]}, {value}" if name in got else value
        if "set-cookie" in got:
            self._keep_cookies(url, list(response.headers))
        pieces, encoding = connection.pieces(), got.get("content-encoding")
        return Answer(response.status_code, got, _unpacked(pieces, encoding) if encoding else pieces)

    @cached_property
    def _cookies(self) -> "httpx.Cookies":
        import httpx

        return httpx.Cookies()

    def _keep_cookies(self, url: str, headers: list[tuple[bytes, bytes]]) -> None:
        import httpx

        self._cookies.extract_cookies(httpx.Response(200, headers=headers, request=httpx.Request("GET", url)))
        self._has_cookies = True

    def _cookie(self, url: str) -> dict[str, str]:
        if not self._has_cookies:
            return {}
        import httpx

        self._cookies.set_cookie_header(request := httpx.Request("GET", url))
        return {"Cookie": request.headers["cookie"]} if "cookie" in request.headers else {}


def _place(url: SplitResult, access: Access) -> Place:
    tls = access.trust() if url.scheme == "https" else None
    if tls:
        tls.set_alpn_protocols(["http/1.1"])
    return Place(url.hostname or "", url.port or _PORTS[url.scheme], tls)


def _proxy_for(url: SplitResult) -> SplitResult | None:
    from urllib.request import getproxies

    proxies = getproxies()
    named = proxies.get(url.scheme) or proxies.get("all")
    if not named or any(_is_exempt(url, one.strip().lower()) for one in proxies.get("no", "").split(",")):
        return None
    with suppress(ValueError):
        proxy = urlsplit(named if "://" in named else f"http://{named}")
        if proxy.scheme in _PORTS and proxy.hostname and proxy.port != 0:
            return proxy
    variable = f"{url.scheme if proxies.get(url.scheme) else 'all'}_proxy".upper()
    raise Unavailable(f"{variable} must be an http or https URL; mend it, or add the server to NO_PROXY")


def _is_exempt(url: SplitResult, entry: str) -> bool:
    """An entry of NO_PROXY is `*`, a host with its subdomains, or those alone if it starts with a dot."""
    scheme, _, entry = entry.rpartition("://")
    names = (url.hostname or "", url.netloc.rpartition("@")[2].lower())
    entry = entry.partition("/")[0].removeprefix("*") if entry != "*" else names[0]
    is_named = entry and any(one == entry or one.endswith(f".{entry.lstrip('.')}") for one in names)
    return bool(is_named) and scheme in ("", "all", url.scheme)


def _login(header: str, url: SplitResult) -> dict[str, str]:
    if not (url.username or url.password):
        return {}
    login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
    return {header: f"Basic {b64encode(login.encode()).decode()}"}


def _framing(body: bytes | Iterable[bytes] | None) -> dict[str, str]:
    if body is None:
        return {}
    return {"Content-Length": str(len(body))} if isinstance(body, bytes) else {"Transfer-Encoding": "chunked"}


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")


def _unpacked(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """A gateway may compress a reply, though we ask for none to be."""
    import httpx

    headers = [(b"content-encoding", encoding.encode())]
    try:
        yield from httpx.Response(200, headers=headers, content=pieces).iter_bytes()
    except httpx.DecodingError as error:
        raise NoReply("DecodingError") from error
