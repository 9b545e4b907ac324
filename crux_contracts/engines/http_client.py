"""httpx's client, less the work that it repeats for each request. This module is slow to import."""

from typing import Any

import httpx


class HttpClient(httpx.Client):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._jar = _Cookies()
        self._urls: dict[str, httpx.URL] = {}

    def url_of(self, path: str) -> httpx.URL:
        """Parsed, and joined to the base, only once."""
        if path not in self._urls:
            self._urls[path] = self.build_request("GET", path).url
        return self._urls[path]

    @property  # type: ignore[misc]
    def cookies(self) -> httpx.Cookies:
        return self._jar


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """To find none, httpx would first copy the request and the response into urllib's classes."""
        if "set-cookie" in response.headers:
            super().extract_cookies(response)
