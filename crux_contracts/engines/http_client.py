"""Requests to one URL, each on a connection of its own. This module is slow to import.

They go straight to httpcore, which lies beneath httpx and so beneath OpenAI's and Anthropic's clients.
httpx's own client would build a request and a response around each, for much of our CPU time.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from crux_contracts import __version__
from crux_contracts.engines.access import Access
from crux_contracts.engines.deadline import Deadline
from crux_contracts.engines.protocol import Unavailable

FAULTS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.ProxyError, httpx.DecodingError)
"""Receipts and known failures quote their names."""

_USUAL_HEADERS = {
    "Accept": "*/*",
    "Accept-Encoding": "identity",
    "Connection": "keep-alive",
    "User-Agent": f"crux-contracts/{__version__}",
}


class Answer(NamedTuple):
    """The names of `headers` are in lower case."""

    status: int
    headers: Mapping[str, str]
    pieces: Iterable[bytes]


class HttpClient:
    """No proxy is used for a `local` server. Raises `Unavailable`. Threads may share it."""

    def __init__(self, url: str, access: Access, *, local: bool) -> None:
        self._base = base = httpx.URL(url)
        self._url_of = cache(self._joined)
        self._first = {"Host": base.netloc.decode(), **_USUAL_HEADERS}
        login = b64encode(f"{base.username}:{base.password}".encode()).decode()
        self._login = {"Authorization": f"Basic {login}"} if base.userinfo else {}
        self._tls = access.trust() if base.scheme == "https" else None
        self._proxy = None if local else _proxy_for(base, access)
        self._cookies: httpx.Cookies | None = None

    @contextmanager
    def send(
        self, path: str, headers: Mapping[str, str], body: bytes | Iterable[bytes] | None, deadline: Deadline
    ) -> Iterator[Answer]:
        """A GET where there is no body. Raises one of `FAULTS`, or `httpcore.TimeoutException`."""
        url, target = self._url_of(path)
        sent = self._first, _framing(body), self._cookie(url), headers, self._login
        last_of_each_name = {pair[0].lower(): pair for one in sent for pair in one.items()}
        method = b"GET" if body is None else b"POST"
        request = httpcore.Request(method, target, headers=list(last_of_each_name.values()), content=body)
        pool = httpcore.ConnectionPool(self._tls, self._proxy, network_backend=deadline)
        connection = pool.create_connection(target.origin)
        try:
            yield self._answer(url, connection.handle_request(request))
        finally:
            connection.close()

    def _joined(self, path: str) -> tuple[httpx.URL, httpcore.URL]:
        base = self._base
        url = base.copy_with(raw_path=base.raw_path.rstrip(b"/") + httpx.URL(f"/{path.lstrip('/')}").raw_path)
        return url, _for_httpcore(url)

    def _answer(self, url: httpx.URL, response: httpcore.Response) -> Answer:
        headers, pieces = httpx.Headers(response.headers), response.iter_stream()
        named = dict(headers.items())
        if "set-cookie" in named or "content-encoding" in named:  # A gateway's, though we ask for neither.
            whole = httpx.Response(200, headers=headers, content=pieces, request=httpx.Request("GET", url))
            self._cookies = self._cookies or httpx.Cookies()
            self._cookies.extract_cookies(whole)
            pieces = whole.iter_bytes()
        return Answer(response.status, named, pieces)

    def _cookie(self, url: httpx.URL) -> dict[str, str]:
        cookie = self._cookies and httpx.Request("GET", url, cookies=self._cookies).headers.get("cookie")
        return {"Cookie": cookie} if isinstance(cookie, str) else {}


def _for_httpcore(url: httpx.URL) -> httpcore.URL:
    return httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)


def _proxy_for(url: httpx.URL, access: Access) -> httpcore.Proxy | None:
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    if not (named := proxies.get(scheme)) or proxy_bypass(url.netloc.decode()):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(named if "://" in named else f"http://{named}")
        if proxy.url.host and (proxy.url.scheme in ("http", "https") or find_spec("socksio")):
            tls = access.trust() if proxy.url.scheme == "https" else None
            if tls:  # Its certificate is most often among the system's.
                tls.load_default_certs()
            return httpcore.Proxy(_for_httpcore(proxy.url), proxy.raw_auth, ssl_context=tls)
    raise Unavailable(
        f"{scheme.upper()}_PROXY must be an http or https URL, or a socks5 one with socksio installed; "
        "mend it, or add the server to NO_PROXY"
    )


def _framing(body: bytes | Iterable[bytes] | None) -> dict[str, str]:
    if body is None:
        return {}
    return {"Content-Length": str(len(body))} if isinstance(body, bytes) else {"Transfer-Encoding": "chunked"}
