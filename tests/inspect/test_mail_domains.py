"""SPF as in RFC 7208, and DMARC's tree walk."""

import pytest


@pytest.fixture
def spf(inspect, zone):
    def run(outcome, reason, own, **others):
        for name, terms in (others | {"own": own}).items():
            zone[f"{name}.test"] = terms and [("TXT", f"v=spf1 {terms}")]
        return inspect("spf", outcome, reason, domain="own.test")

    return run


@pytest.fixture
def dmarc(inspect, zone):
    def run(outcome, reason, domain, records):
        for name, tags in records.items():
            zone[f"_dmarc.{name}"] = tags and [("TXT", f"v=DMARC1; {tags}")]
        return inspect("dmarc", outcome, reason, domain=domain)

    return run


def test_look_ups_are_counted_through_includes_and_redirects(spf):
    four = "a:site.test " * 4
    own = "include:a.test redirect=b.test"
    report = spf("positive", "", own, a=f"{four}-all", b=f"{four}~all")
    assert (report["lookups"], report["otherSenders"]) == (10, "softfail")
    assert [each["name"] for each in report["followed"]] == ["a.test", "b.test"]
    spf("negative", "more than 10 look-ups", own, a=f"{four}ptr -all", b=f"{four}~all")


def test_what_receivers_skip_is_not_counted(spf, name_server):
    report = spf("positive", "", "redirect=a.test exp=b.test -all include:c.test")
    assert (report["lookups"], name_server.asked) == (0, ["own.test"])


@pytest.mark.parametrize(
    ("reason", "own", "others"),
    [
        ("a.test has no SPF record", "include:a.test -all", {}),
        ("site.test has no SPF record", "redirect=site.test", {}),
        ("no valid term", "include:a.test -all", {"a": "ip4:300.0.0.1"}),
        ("loop", "include:a.test -all", {"a": "include:OWN.test."}),
        ("anybody", "include:a.test -all", {"a": "redirect=b.test", "b": "all"}),
        ("anybody", "ip4:0.0.0.0/0 -all", {}),
        ("anybody", "include:a.test -all", {"a": "ip6:::/0 -all"}),
        ("anybody", "exists:site.test -all", {}),
        ("find nothing", "a:x.test mx:site.test exists:y.test -all", {}),
        ("twice", "exp=a.test exp=b.test -all", {}),
        ("x.own.test has no SPF record", "include:x.%{d} -all", {}),
        ("no valid term", "include:%{z}.test -all", {}),
        ("no valid term", "a:198.51.100.1 -all", {}),
        ("no valid term", "ip4:198.51.100.0/024 -all", {}),
    ],
)
def test_spf_that_receivers_would_not_honour(spf, reason, own, others):
    spf("negative", reason, own, **others)


@pytest.mark.parametrize(
    ("result", "own", "others"),
    [
        ("fail", "-include:a.test +all", {"a": "+all"}),
        ("neutral", "include:a.test include:a.test", {"a": "-all"}),
        ("fail", "a:x.test a:y.test a:site.test -all", {}),
        ("fail", "exists:%{ir}.%{l1r+-}._spf.%{d} include:%{i}.a.test -all", {}),
        (None, "redirect=%{l}.a.test", {}),
    ],
)
def test_what_other_senders_get(spf, result, own, others):
    assert spf("positive", "", own, **others).get("otherSenders") == result


def test_a_domain_may_have_ten_mail_servers(spf, zone):
    zone["m.test"] = [("MX", f"{n}.test") for n in range(10)]
    spf("positive", "", "mx:m.test/24 -all")
    zone["m.test"].append(("MX", "10.test"))
    spf("negative", "more than 10 MX", "mx:m.test/24 -all")


@pytest.mark.parametrize("term", ["include", "a", "mx", "exists"])
def test_a_look_up_that_fails_shows_nothing(spf, term):
    spf("probe_failed", "SERVFAIL", f"{term}:a.test -all", a=None)


@pytest.mark.parametrize(
    ("records", "source", "policy"),
    [
        ({"c.test": "p=reject"}, "c.test", "reject"),
        ({"c.test": "p=reject; sp=quarantine; np=none"}, "c.test", "quarantine"),
        ({"a.b.c.test": "p=none; sp=reject", "c.test": "p=reject"}, "a.b.c.test", "none"),
        ({"b.c.test": "p=none", "c.test": "p=reject"}, "c.test", "reject"),
        ({"b.c.test": "p=none; psd=n", "c.test": "p=reject"}, "b.c.test", "none"),
        ({"c.test": "p=none", "test": "p=reject; psd=y"}, "c.test", "none"),
        ({"b.c.test": "p=none", "test": "p=reject; psd=y"}, "test", "reject"),
        ({"c.test": "rua=mailto:a@c.test"}, "c.test", "none"),
    ],
)
def test_the_dmarc_policy_that_applies(dmarc, zone, records, source, policy):
    zone["a.b.c.test"] = []
    report = dmarc("positive", policy, "a.b.c.test.", records)
    assert (report["name"], report["policy"]) == (f"_dmarc.{source}", policy)


def test_a_subdomain_that_does_not_exist_has_a_policy_of_its_own(dmarc):
    assert dmarc("positive", "", "a.c.test", {"c.test": "p=none; np=reject"})["policy"] == "reject"


def test_the_walk_asks_at_most_eight_times(dmarc, name_server):
    dmarc("negative", "no DMARC record", "a.b.c.d.e.f.g.h.i.j.test", {})
    assert name_server.asked[1] == "_dmarc.e.f.g.h.i.j.test" and len(name_server.asked) == 8


def test_a_parent_that_fails_or_is_malformed(dmarc):
    dmarc("probe_failed", "SERVFAIL", "a.c.test", {"c.test": None})
    dmarc("negative", '"p" must be', "a.c.test", {"c.test": "p=rejekt"})
