"""sbx inspect jwt, against the RFCs' examples and PyJWT's tokens. No daemon starts."""

import base64
import functools
import hashlib
import hmac
import json
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from harness.daemon import OPENAPI, Daemon

RFC_TOKENS = json.loads(Path(__file__).with_name("rfc_tokens.json").read_text())
SECRET = "s" * 64
NEGATIVE = 3
MAKERS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "P-256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "P-521": lambda: ec.generate_private_key(ec.SECP521R1()),
    "Ed25519": ed25519.Ed25519PrivateKey.generate,
    "Ed448": ed448.Ed448PrivateKey.generate,
}
SIGNERS = [(family + bits, "RSA") for family in ("RS", "PS") for bits in ("256", "384", "512")]
SIGNERS += [("ES256", "P-256"), ("ES384", "P-384"), ("ES512", "P-521")]
SIGNERS += [("EdDSA", "Ed25519"), ("EdDSA", "Ed448")]


@functools.cache
def private_key(kind, number=0):
    return MAKERS[kind]()


def pem_of(key):
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(serialization.Encoding.PEM, form).decode()


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def jwk_of(key):
    public = key.public_key()
    if isinstance(public, rsa.RSAPublicKey):
        return json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(public))
    if not isinstance(public, ec.EllipticCurvePublicKey):
        return json.loads(jwt.algorithms.OKPAlgorithm.to_jwk(public))
    # PyJWT 2.6 drops a coordinate's leading zeroes, which RFC 7518 forbids.
    point, size = public.public_numbers(), (public.key_size + 7) // 8
    x, y = (encoded(number.to_bytes(size)) for number in (point.x, point.y))
    return {"kty": "EC", "crv": f"P-{public.key_size}", "x": x, "y": y}


def with_mac(header, payload, secret):
    signed = f"{encoded(header.encode())}.{encoded(payload.encode())}"
    return f"{signed}.{encoded(hmac.digest(secret.encode(), signed.encode(), hashlib.sha256))}"


@pytest.fixture
def inspect(tmp_path):
    home = Daemon(tmp_path / "home")

    def run(token, *flags, status=0, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
            flags += (f"--{name}", tmp_path / name)
        result = home.sbx("inspect", "jwt", "--json", *flags, input=token.encode(), status=status)
        if not result.stdout:
            return result.stderr.decode()
        report = json.loads(result.stdout)
        OPENAPI.check_answers("POST", "/v1/inspect/jwt-verify", 200, "application/json", [report])
        assert report["outcome"] == ("negative" if status else "positive")
        return report

    yield run
    assert not home.home.exists()


def test_decoding_gives_header_claims_and_times_and_says_that_it_proves_nothing(inspect):
    claims = {"sub": "é", "iat": 1700000000, "nbf": 4102444800, "exp": 4102444801.5, "n": 2**60}
    report = inspect(f"Bearer {jwt.encode(claims, SECRET, headers={'kid': 'k'})}\n")
    assert report["claims"] == claims and report["header"]["kid"] == "k"
    assert report["issuedAt"] == "2023-11-14T22:13:20Z"
    assert (report["notBefore"], report["notYetValid"]) == ("2100-01-01T00:00:00Z", True)
    assert (report["expiresAt"], report["expired"]) == ("2100-01-01T00:00:01Z", False)
    assert "not show that the token is authentic" in report["limits"][0]
    assert report["observedFrom"] == "this machine"


@pytest.mark.parametrize("name", RFC_TOKENS)
def test_the_examples_of_the_rfcs(inspect, name):
    token, key = RFC_TOKENS[name].values()
    report = inspect(token, key=key)
    assert report["expired"] == ("7515" in name)
    assert "not show that the key is the issuer's" in report["limits"][0]
    header, _, signature = token.split(".")
    assert "does not verify" in inspect(f"{header}.e30.{signature}", key=key, status=3)["reason"]


@pytest.mark.parametrize(("algorithm", "kind"), SIGNERS)
def test_a_signature_holds_for_its_own_key_alone(inspect, algorithm, kind):
    own, other = private_key(kind), private_key(kind, 1)
    token = jwt.encode({"a": 1}, own, algorithm)
    for form in (pem_of, jwk_of):
        assert algorithm in inspect(token, key=form(own))["reason"]
        assert "does not verify" in inspect(token, key=form(other), status=NEGATIVE)["reason"]
    foreign = pem_of(private_key("P-256" if kind != "P-256" else "P-384"))
    assert "wrong kind" in inspect(token, key=foreign, status=NEGATIVE)["reason"]
    assert "wrong kind" in inspect(token, secret=SECRET, status=NEGATIVE)["reason"]
    inspect(token.rpartition(".")[0] + ".", key=pem_of(own), status=NEGATIVE)


@pytest.mark.parametrize("algorithm", ["HS256", "HS384", "HS512"])
def test_a_shared_secret(inspect, algorithm):
    token = jwt.encode({}, SECRET, algorithm)
    assert inspect(token, secret=f"{SECRET}\n")["keyType"] == "shared secret"
    inspect(token, secret=SECRET[1:], status=NEGATIVE)
    report = inspect(token, "--algorithm", "RS256", secret=SECRET, status=NEGATIVE)
    assert "RS256 is expected" in report["reason"]


def test_a_public_key_is_never_taken_for_a_secret(inspect):
    public = pem_of(private_key("RSA"))
    forged = with_mac('{"alg":"HS256"}', "{}", public)
    assert "wrong kind" in inspect(forged, key=public, status=NEGATIVE)["reason"]
    assert "wrong kind" in inspect(forged, secret=public + "\n", status=NEGATIVE)["reason"]


@pytest.mark.parametrize("header", ['"none"', '"nOnE"', '"HS1"', '"HS256","crit":["b64"]'])
def test_none_and_what_is_unknown_are_refused(inspect, header):
    token = with_mac(f'{{"alg":{header}}}', "{}", SECRET)
    for variant in (token, token.rpartition(".")[0] + "."):
        assert inspect(variant, secret=SECRET, status=NEGATIVE)["reason"].startswith("refused")


def test_a_key_set_is_searched_by_the_tokens_kid(inspect):
    keys = [jwk_of(private_key("P-256", n)) | {"kid": f"k{n}"} for n in range(2)]
    token = jwt.encode({}, private_key("P-256", 1), "ES256", {"kid": "k1"})
    inspect(token, key={"keys": keys})
    assert "no key in the set" in inspect(token, key={"keys": keys[:1]}, status=1)
    assert "rule out" in inspect(token, key=keys[1] | {"use": "enc"}, status=NEGATIVE)["reason"]
    assert "no public key" in inspect(token, key="garbage", status=1)


@pytest.mark.parametrize(
    ("token", "reason"),
    [
        ("a.b", "three parts"),
        ("a.b.c.d.e", "encrypted"),
        ("e30=.e30.", "base64url"),
        ("e30.e30.", 'no "alg"'),
        (with_mac('{"alg":"none","alg":"HS256"}', "{}", SECRET), "each name once"),
        (with_mac('{"alg":"HS256"}', '{"a":' + "[" * 5000 + "]" * 5000 + "}", ""), "64 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_jwt_is_negative(inspect, token, reason):
    assert reason in inspect(token, status=NEGATIVE)["reason"]


def test_a_claim_cannot_drive_the_terminal(tmp_path):
    token = jwt.encode({"\x1b[2J": "\x1b]0;x\x07\noutcome positive"}, SECRET)
    shown = Daemon(tmp_path).output("inspect", "jwt", token)
    assert "\x1b" not in shown and shown.count("\noutcome") == 0 and "authentic" in shown
