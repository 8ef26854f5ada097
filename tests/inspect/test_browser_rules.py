"""CORS and security headers, judged as browsers do."""

import http.server
import ssl

import pytest
from harness.certificates import Certificate
from zone import SITE, running

APP = "https://app.test"
URL = "https://site.test/"
ORIGIN, METHODS, HEADERS = (f"Access-Control-Allow-{x}" for x in ("Origin", "Methods", "Headers"))
POLICY, FRAMING, REFERRER = "content-security-policy", "x-frame-options", "referrer-policy"
HSTS, NO_SNIFFING = "strict-transport-security", "x-content-type-options"
SECURE = {
    HSTS: "max-age=60",
    POLICY: "default-src 'self'",
    NO_SNIFFING: "nosniff",
    FRAMING: "DENY",
    REFERRER: "no-referrer",
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.headers))
        status, headers = self.server.answers.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_HEAD = do_OPTIONS = do_GET


@pytest.fixture(scope="module")
def site(name_server, tmp_path_factory):
    server = http.server.HTTPServer((SITE, 443), Handler)
    certificate = Certificate("Site", ["site.test", "other.test"])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.save(tmp_path_factory.mktemp("site") / "pem"))
    server.socket, server.ca = context.wrap_socket(server.socket, server_side=True), certificate.pem
    with running(server):
        yield server


@pytest.fixture
def visit(inspect, site):
    """Each answer is a status and headers."""

    def run(kind, outcome, reason, *answers, **given):
        site.answers, site.requests = list(answers), []
        given = {"url": URL, "origin": APP, "ca": site.ca} | given
        report = inspect(kind, outcome, reason, **given)
        assert not site.answers
        return report

    return run


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("given", [{}, {"method": "PUT"}])
@pytest.mark.parametrize("kind", ["headers", "redirects", "cors"])
def test_a_busy_site_shows_nothing(visit, kind, given, status):
    report = visit(kind, "probe_failed", str(status), (status, {"Retry-After": "9"}), **given)
    assert "missing" not in report


@pytest.mark.parametrize(
    ("changes", "missing"),
    [
        ({}, None),
        ({POLICY: "default-src 'self'; frame-ancestors *"}, FRAMING),
        ({POLICY: "default-src 'self'; Frame-Ancestors 'self' https:"}, FRAMING),
        ({POLICY: "img-src; frame-ancestors https://*:443; frame-ancestors 'none'"}, FRAMING),
        ({POLICY: "frame-ancestors *, frame-ancestors https://*.a.test", FRAMING: ""}, None),
        ({POLICY: "frame-ancestors", FRAMING: ""}, None),
        ({POLICY: "img-src /frame-ancestors", FRAMING: ""}, FRAMING),
        ({POLICY: "report-uri /r; scripts-src 'none'"}, POLICY),
        ({POLICY: "default-src * 'unsafe-inline' 'unsafe-eval' data: blob:"}, POLICY),
        ({POLICY: "script-src 'self' https:; connect-src wss:; script-src 'none'"}, POLICY),
        ({POLICY: "trusted-types *; require-trusted-types-for"}, POLICY),
        ({POLICY: "script-src 'nonce-a' 'strict-dynamic' https: 'unsafe-inline'"}, None),
        ({POLICY: "img-src * 'strict-dynamic'"}, POLICY),
        ({POLICY: "default-src *; object-src 'none'"}, None),
        ({POLICY: "default-src *, default-src *.a.test"}, None),
        ({POLICY: "require-trusted-types-for 'script'"}, None),
        ({POLICY: "sandbox allow-scripts"}, None),
        ({FRAMING: "ALLOW-FROM https://deny.test"}, FRAMING),
        ({FRAMING: "sameorigin, SAMEORIGIN"}, None),
        ({REFERRER: "unsafe-url"}, REFERRER),
        ({REFERRER: "no-referrer-when-downgrade"}, REFERRER),
        ({REFERRER: "no-referrer, unsafe-url"}, REFERRER),
        ({REFERRER: "unsafe-url, same-origin, unknown"}, None),
        ({REFERRER: "none"}, REFERRER),
        ({NO_SNIFFING: "no, nosniff"}, NO_SNIFFING),
        ({HSTS: 'includeSubDomains; Max-Age = "60"'}, None),
        ({HSTS: "s-max-age=60"}, HSTS),
        ({HSTS: "max-age=1y"}, HSTS),
        ({HSTS: "max-age=60; max-age=60"}, HSTS),
        ({HSTS: "max-age=0, max-age=60"}, HSTS),
    ],
)
def test_a_header_counts_only_if_it_protects(visit, changes, missing):
    report = visit("headers", "negative" if missing else "positive", "", (200, SECURE | changes))
    assert report["missing"] == [missing] * bool(missing)


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({}, "GET"),
        ({"method": "head", "headers": ["Accept", "Content-Language: de", "Cookie"]}, "HEAD"),
        ({"method": "POST", "headers": ["Content-Type: Text/Plain; charset=utf-8"]}, "GET"),
        ({"headers": ["Range: bytes=5-", "Sec-Thing"]}, "GET"),
    ],
)
def test_a_simple_request_has_no_preflight(visit, site, given, sent):
    assert not visit("cors", "positive", "", (404, {ORIGIN: APP}), **given)["preflight"]
    ((method, headers),) = site.requests
    assert (method, headers["Origin"]) == (sent, APP)
    assert "Access-Control-Request-Method" not in headers
    visit("cors", "negative", f"no {ORIGIN}", (200, {}), **given)


def test_a_get_that_is_refused_says_nothing_about_a_post(visit):
    visit("cors", "probe_failed", "POST", (405, {}), method="POST")


@pytest.mark.parametrize(
    ("headers", "asked"),
    [
        (["X-B", "Accept", "x-a: 1", "X-A", "Host"], "x-a,x-b"),
        (["Content-Type"], "content-type"),
        (["Content-Type: application/json"], "content-type"),
        (["Content-Type: text/plain", "Content-Type: text/plain"], "content-type"),
        (["Accept: a:b", "Accept-Language: e_n"], "accept,accept-language"),
        ([f"Accept: {'a' * 129}"], "accept"),
        (["Range: bytes=-5"], "range"),
        (["Range: bytes=9-5"], "range"),
    ],
)
def test_a_preflight_names_the_unsafe_headers_in_order(visit, site, headers, asked):
    answer = 204, {ORIGIN: APP, HEADERS: asked.upper()}
    assert visit("cors", "positive", "", answer, headers=headers)["preflight"]
    ((method, sent),) = site.requests
    assert (method, sent["Access-Control-Request-Headers"]) == ("OPTIONS", asked)


@pytest.mark.parametrize(
    ("given", "allowed", "refusal"),
    [
        ({"method": "put"}, {METHODS: "PUT"}, ""),
        ({"method": "patch"}, {METHODS: "PATCH"}, "does not have patch"),
        ({"method": "PUT", "origin": "https://APP.test:443"}, {METHODS: ",PUT"}, ""),
        ({"method": "PUT"}, {METHODS: "PUT, GET POST"}, "no list"),
        ({"method": "PUT"}, {METHODS: "PUT", HEADERS: "a; b"}, "no list"),
        ({"headers": ["Authorization"]}, {HEADERS: "*"}, "authorization"),
    ],
)
def test_a_preflight_is_normalised_and_parsed(visit, given, allowed, refusal):
    answer = 204, {ORIGIN: APP} | allowed
    visit("cors", "negative" if refusal else "positive", refusal, answer, **given)


def test_what_needs_no_question(visit):
    visit("cors", "negative", "no browser", method="trace")
    visit("cors", "positive", "own origin", method="PUT", origin="https://site.test")


def test_a_simple_request_is_checked_at_each_redirect(visit, site):
    nearby, away = ({ORIGIN: APP, "Location": to} for to in ("/a", "https://other.test/"))
    visit("cors", "positive", "", (302, nearby), (200, {ORIGIN: APP}))
    visit("cors", "negative", f"no {ORIGIN}", (302, {"Location": "/a"}))
    visit("cors", "negative", "and not null", (302, away), (200, {ORIGIN: APP}))
    assert site.requests[1][1]["Origin"] == "null"
    visit("cors", "negative", "more than 20", *[(302, nearby)] * 21)
    visit("cors", "negative", "302", (302, nearby), method="PUT")
