import gzip
import socket

import pytest

from eom_tools.web import ServiceUnavailable, parse_page_tool
from eom_tools.web.addresses import is_public
from eom_tools.web.markup import page_text
from tests.servers.base import Response
from tests.servers.web import Site

GZIP = {"Content-Encoding": "gzip"}


def html(body, content_type="text/html", **options):
    return Response(body, content_type=content_type, **options)


def redirect(location):
    return Response(status=302, headers={"Location": location})


@pytest.fixture
def fetch(site, documents):
    def fetch(url=None, **options):
        tool = parse_page_tool(documents=documents, **{"allow": [site.host]} | options)
        return tool.invoke({"url": url or site.origin, "key": "page"})

    return fetch


@pytest.fixture
def lookups(monkeypatch):
    """Every name resolves to loopback, without a name server."""
    names, resolve = [], socket.getaddrinfo

    def getaddrinfo(host, *args, **kwargs):
        names.append(host)
        return resolve("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


def test_which_addresses_are_public():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1
        192.0.0.192 255.255.255.255 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1
        64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_local_addresses_are_refused_by_default(site, fetch, host):
    assert "local or private" in fetch(f"http://{host}:{site.port}/", allow=[])
    assert not site.received


def test_a_redirect_is_checked_too(site, fetch):
    with Site() as other:
        site.pages["/"] = redirect(other.origin)
        assert "local or private" in fetch()
    assert not other.received


def test_the_connection_goes_to_the_address_that_was_looked_up(site, fetch, lookups):
    site.pages["/"] = html(b"<p>Hello</p>")
    host = f"wiki.test:{site.port}"
    assert fetch(f"http://{host}/", allow=[host]).startswith("Stored")
    assert lookups.count(b"wiki.test") + lookups.count("wiki.test") == 1
    assert site.received[0].headers["Host"] == host


def test_only_http_is_fetched(site, fetch, tmp_path):
    site.pages["/"] = redirect(tmp_path.as_uri())
    for url in (tmp_path.as_uri(), f"ftp://{site.host}/", "page one", site.origin):
        assert "http://" in fetch(url)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (html(b"Gone", status=404), "HTTP 404"),
        (html(b"Oops", status=500), "HTTP 500"),
        (redirect("/"), "redirects more than"),
        (redirect("http://127.0.0.1:port/"), "not valid"),
        (html(b"%PDF-1.7", "application/pdf"), "application/pdf"),
        (html(b"<script>draw()</script>"), "no text"),
        (html(b"x" * 5001), "larger than"),
        (html(gzip.compress(b"x" * 1_000_000), headers=GZIP), "larger than"),
        (html(b"plain", headers=GZIP), "not valid gzip"),
    ],
)
def test_a_bad_page_goes_back_as_text(site, fetch, documents, response, message):
    site.pages["/"] = response
    assert message in fetch(max_bytes=5000)
    assert documents.texts() == {}


@pytest.mark.parametrize("response", [None, html(b"x" * 5000, drip=0.02)])
def test_total_time_is_capped(site, fetch, response):
    site.pages["/"] = response
    assert "took longer" in fetch(seconds=0.2)


def test_a_broken_connection_is_an_outage(site, fetch):
    site.pages["/"] = html(b"<p>Hello</p>", cut=True)
    with pytest.raises(ServiceUnavailable):
        fetch()


@pytest.mark.parametrize(
    "response",
    [
        html("<p>Café €5</p>".encode()),
        html("<p>Café €5</p>".encode("utf-16")),
        html("<p>Café €5</p>".encode("cp1252"), "text/html; charset=windows-1252"),
        html("<meta charset=iso-8859-15><p>Café €5</p>".encode("iso-8859-15")),
        html(gzip.compress("Café €5".encode()), "text/plain", headers=GZIP),
    ],
)
def test_encodings(site, fetch, documents, response):
    site.pages |= {"/": redirect("moved"), "/moved": response}
    assert fetch() == "Stored 7 characters under the key 'page'. Stored keys: ['page']"
    assert documents.read("page") == "Café €5"


def test_only_what_a_reader_sees_is_kept():
    page = """<style>p {}</style><script>go()</script><!-- note --><ix:header>hidden</ix:header>
        <h1>Results</h1><div>Net <b>in</b>come&nbsp;rose
        to 44<sup>1</sup></div><div>Sales fell.</div><pre>a   1\nb   2</pre>"""
    assert page_text(page) == "Results\n\nNet income rose to 44^1\nSales fell.\n\na   1\nb   2"
    assert page_text("<div>" * 3000 + "deep") == "deep"


def test_tables_keep_their_columns():
    table = """<table><tr><th rowspan=2>Item<th colspan=3>2024<th><th colspan=3>2023
        <tr><td colspan=3>audited<td><td colspan=3>restated
        <tr><td>Loss<td>$<td>(5<td>)<td><td>$<td>7<td>
        <tr><td>Margin<td><td><td><td><td><td>12<td>%</table>"""
    lines = ["Item | 2024 | 2023", " | audited | restated", "Loss | $(5) | $7", "Margin |  | 12%"]
    assert page_text(table).splitlines() == [f"| {line} |" for line in lines]
