"""Our client beside httpx, which official clients use. The servers and the proxy are test doubles."""

import contextlib
import gzip
import itertools
import select
import socket
import ssl
import sys
import threading
from urllib.parse import urlsplit

import httpx
import pytest
from httpx_sse import EventSource

from crux_contracts.documents.event_stream import read_events
from crux_contracts.engines.access import Access
from crux_contracts.engines.endpoint import Endpoint
from crux_contracts.engines.protocol import Unavailable
from tests.support.gateway import self_signed

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
PLAIN = OK + b"Content-Length: 2\r\n\r\n{}"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "both.pem")


def head_of(client):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
        head += byte
    return head.decode()


@contextlib.contextmanager
def listening(reply, certificate=None):
    """Yields its URL and the head of each request. `reply` is bytes, or takes the client and the head."""
    heads, tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if certificate:
        tls.load_cert_chain(certificate)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                plain = listener.accept()[0]
                with tls.wrap_socket(plain, server_side=True) if certificate else plain as client:
                    heads.append(head_of(client))
                    reply(client, heads[-1]) if callable(reply) else client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.getsockname()[1]}", heads
        listener.shutdown(socket.SHUT_RDWR)


def tunnel_double(client, head):
    with socket.create_connection(("127.0.0.1", urlsplit(f"//{head.split()[1]}").port)) as server:
        client.sendall(OK + b"\r\n")
        while piece := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
            (server if source is client else client).sendall(piece)


def get(url, path="/x", *, local=True, **access):
    return Endpoint(url, local=local, access=Access(**access)).exchange(path, None, 30)


REPLIES = {
    "plain": PLAIN,
    "until it closes": b"HTTP/1.0 200 OK\r\n\r\n{}",
    "chunked": CHUNKED + b"1\r\n{\r\n1;x\r\n}\r\n0\r\nTrailer: 1\r\n\r\n",
    "hints first": b"HTTP/1.1 103 Early Hints\r\n\r\n" + PLAIN,
    "a header twice, and in Latin-1": OK + b"X: a\r\nx: \xe9\r\n\r\n",
    "gzip": OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"{}"),
    "an unknown encoding": OK + b"Content-Encoding: odd\r\n\r\n{}",
    "a redirect": b"HTTP/1.1 307 Moved\r\nLocation: /y\r\n\r\n",
    "nothing": b"",
    "no HTTP": b"SSH-2.0\r\n\r\n",
    "another protocol": b"HTTP/1.1 101 Switching\r\n\r\n",
    "a header with a space": OK + b"Content Type: x\r\n\r\n{}",
    "two lengths": OK + b"Content-Length: 2\r\nContent-Length: 1\r\n\r\n{}",
    "too short": PLAIN[:-1],
    "no last chunk": CHUNKED + b"2\r\n{}\r\n",
    "chunks with bare line feeds": CHUNKED + b"2\r\n{}\n0\n\n",
    "false gzip": OK + b"Content-Encoding: gzip\r\n\r\n{}",
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_a_reply_is_read_or_refused_as_httpx_does(reply):
    with listening(reply) as (url, _):
        ours = get(url)
        try:
            theirs = httpx.get(url, verify=False)
        except httpx.HTTPError as error:
            assert (ours.broke, ours.error) == ("dropped", type(error).__name__)
        else:
            assert (ours.broke, ours.status, ours.body) == (None, theirs.status_code, theirs.content)
            assert ours.headers == dict(theirs.headers)


def test_a_closed_port_is_unreachable():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        response = get(f"http://127.0.0.1:{held.getsockname()[1]}")
    assert response.broken.fault == "unreachable: ConnectError"


def test_a_refusal_is_read_though_the_request_was_not():
    with listening(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n") as (url, _):
        assert Endpoint(url, local=True).exchange("/x", itertools.repeat(bytes(1 << 16)), 30).status == 413


def test_the_deadline_holds_while_a_server_takes_nothing():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        endpoint = Endpoint(f"http://127.0.0.1:{listener.getsockname()[1]}", local=True)
        assert endpoint.exchange("/x", itertools.repeat(bytes(1 << 16)), 0.1).broke == "hung"


def test_a_server_gets_its_cookie_back():
    with listening(OK + b"Set-Cookie: replica=7; Path=/\r\n\r\n") as (url, heads):
        endpoint = Endpoint(url, local=True)
        for _ in range(2):
            endpoint.exchange("/x", None, 30)
    assert ["Cookie: replica=7\r\n" in head for head in heads] == [False, True]


def test_the_url_gives_the_path_the_query_and_a_login():
    with listening(PLAIN) as (url, heads):
        get(url.replace("//", "//a%40b:c@") + "/base/?v=1", "/é x", headers={"user-agent": "mine"})
    assert heads[0].startswith(f"GET /base/%C3%A9%20x?v=1 HTTP/1.1\r\nHost: {urlsplit(url).netloc}\r\n")
    assert "Authorization: Basic YUBiOmM=\r\n" in heads[0]
    assert (heads[0].lower().count("user-agent"), "user-agent: mine" in heads[0]) == (1, True)


@pytest.mark.parametrize("local", [False, True])
def test_a_proxy_gets_the_whole_url_and_its_login_unless_the_server_is_local(monkeypatch, local):
    with listening(PLAIN) as (url, direct), listening(PLAIN) as (proxy, proxied):
        monkeypatch.setenv("HTTP_PROXY", proxy.replace("http://", "a:b@"))
        assert get(url, local=local).status == 200
    [head] = direct if local else proxied
    assert head.split()[1] == ("/x" if local else f"{url}/x")
    assert ("Proxy-Authorization: Basic YTpi" in head) != local


@pytest.mark.parametrize("proxy_speaks_tls", [False, True])
def test_tls_goes_through_a_tunnel_and_each_end_sees_only_its_own_secret(
    monkeypatch, certificate, proxy_speaks_tls
):
    with (
        listening(PLAIN, certificate) as (url, direct),
        listening(tunnel_double, proxy_speaks_tls and certificate) as (proxy, proxied),
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy.replace("//", "//a:b@"))
        assert get(url, local=False, ca_file=certificate, headers={"X-Key": "ours"}).body == b"{}"
    seen = [("ours" in head, "YTpi" in head) for head in (*direct, *proxied)]
    assert seen == [(True, False), (False, True)]


def test_a_tunnel_may_be_refused_and_its_far_end_is_verified(monkeypatch, certificate):
    errors = []
    for reply in (b"HTTP/1.1 403 No\r\n\r\n", tunnel_double):
        with listening(PLAIN, certificate) as (url, direct), listening(reply) as (proxy, _):
            monkeypatch.setenv("ALL_PROXY", proxy)
            errors.append(get(url, local=False).error.partition(" (")[0])
        assert direct == []
    assert errors == ["ProxyError", "its certificate is not trusted"]


@pytest.mark.parametrize(
    ("entry", "is_direct"),
    [("*", True), ("x, 127.0.0.1", True), ("127.0.0.1:{port}", True), ("127.0.0.1:1", False), (",", False)],
)
def test_a_server_that_no_proxy_names_is_asked_directly(monkeypatch, entry, is_direct):
    with listening(PLAIN) as (url, direct), listening(PLAIN) as (proxy, proxied):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        monkeypatch.setenv("NO_PROXY", entry.format(port=urlsplit(url).port))
        assert get(url, local=False).status == 200
    assert (len(direct), len(proxied)) == (is_direct, not is_direct)


@pytest.mark.parametrize("proxy", ["socks5://a:secret@127.0.0.1:1", "http://127.0.0.1:port", "http://"])
def test_a_proxy_that_we_cannot_use_is_named_by_its_variable(monkeypatch, proxy):
    monkeypatch.setenv("ALL_PROXY", proxy)
    monkeypatch.setitem(sys.modules, "socksio", None)
    with pytest.raises(Unavailable, match=r"^ALL_PROXY must be an http or https URL, [^:]+$"):
        Endpoint("http://127.0.0.1:1", local=False)


PARTS = (b"data: \xc3\xa9", b"data:\xc3", b"event: error", b": note", b"data", b"\n", b"\r", b"\r\n\r\n")


def test_events_are_read_as_httpx_sse_does_wherever_the_stream_is_cut():
    for parts in itertools.product(PARTS, repeat=4):
        body = b"".join(parts) + b"\n\ndata: unended"
        response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body)
        theirs = [(one.event, one.data) for one in EventSource(response).iter_sse()]
        for pieces in ([body], [body[at : at + 1] for at in range(len(body))], [*parts, body[-15:]]):
            assert list(read_events(pieces)) == theirs, pieces


@pytest.mark.parametrize("end", [b"", b"\n", b"\r", b"\r\n", b"\n\n"])
def test_the_last_event_needs_no_blank_line(end):
    assert list(read_events([b"data: [DO", b"NE]" + end])) == [("message", "[DONE]")]
