"""Host rules, against an oracle that compares every rule with every name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mintask_shared.base import hosts
from mintask_shared.base.hosts import BadHost, HostRule, HostSet


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Example.ORG.", "example.org"),
        ("*.Example.org.:0443", "*.example.org:443"),
        ("*", "*"),
        ("*:22", "*:22"),
        ("intranet", "intranet"),
        ("_acme.a-b.org", "_acme.a-b.org"),
        ("10.0.0.255:5432", "10.0.0.255:5432"),
        ("LOCALHOST:5432", "localhost:5432"),
        ("*.B\u00dccher.test", "*.xn--bcher-kva.test"),
        ("b\u00fccher\u3002test.", "xn--bcher-kva.test"),
        ("fa\u00df.de", "xn--fa-hia.de"),
    ],
)
def test_a_rule_has_one_spelling(text, meaning):
    assert str(hosts.parse(text)) == meaning


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("https://Example.org/path?q", "example.org"),
        ("https://me:secret@example.org:8443/", "example.org:8443"),
        ("example.org/simple", "example.org"),
        ("ssh://git@example.org/a.git", "example.org:22"),
        ("git@example.org:a/b.git", "example.org:22"),
        ("http://localhost/", "localhost:80"),
        ("http://127.0.0.1:3000/", "localhost:3000"),
        ("127.0.0.1:5432", "localhost:5432"),
        ("0.0.0.0:5432", "localhost:5432"),
        ("app.localhost:3000", "localhost:3000"),
        (".example.org", "*.example.org"),
        ("*example.org", "*.example.org"),
        ("**.example.org", "*.example.org"),
        (" example.org", "example.org"),
        ("example.org:https", "example.org"),
    ],
)
def test_a_bad_rule_shows_the_rule_that_was_meant(text, meant):
    with pytest.raises(BadHost) as caught:
        hosts.parse(text)
    assert f'"{meant}"' in caught.value.fix


@pytest.mark.parametrize(
    "text",
    [
        *("", ".", "a..b", "a b", "a\nb", "a.b\n", "-a.b", "$(x).b", "a.*.b", "a*", "*.", "*.*"),
        *("a:0", "a:65536", "a:", "a:\u0663", "a:1:2", "::1", "[::1]:80", "10.0.0.0/8"),
        *("127.1", "2130706433", "0x7f.1", "a.0x7f", "010.0.0.1", "1.2.3.256", "*.1.2.3.4"),
        *("localhost", "169.254.0.1", "224.0.0.1", "a" * 64, "a." * 127 + "a", "\u202ea.b"),
        "\u00fc" * 100_000,
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_what_is_no_rule_is_refused(text):
    with pytest.raises(BadHost):
        hosts.parse(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("::1", "no IPv6 address"),
        ("[a]", "no IPv6 address"),
        ("localhost", 'as in "localhost:5432"'),
        ("10.0.0.0/8", "neither a host's name"),
        ("https://a.test/" + "a" * 3000, "at most 253"),
    ],
    ids=range(5),
)
def test_a_refusal_names_its_cause(text, said):
    with pytest.raises(BadHost) as caught:
        hosts.parse(text)
    assert said in caught.value.cause + caught.value.fix


def test_a_deny_may_name_what_no_allow_can():
    denies = ["localhost", "127.0.0.1:22", "169.254.0.1"]
    parsed = [str(hosts.parse(text, blocking=True)) for text in denies]
    assert parsed == ["localhost", "localhost:22", "169.254.0.1"]


@given(st.text("ab1.*:/@-\u00fc\u00df\n x0") | st.text())
def test_any_text_is_refused_or_reads_back_the_same(text):
    try:
        rule = hosts.parse(text)
    except BadHost as error:
        assert error.cause and error.fix
    else:
        assert hosts.parse(str(rule)) == rule
        assert str(rule).isascii() and str(rule).isprintable()


NAMES = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3).map(".".join)
HOSTS = NAMES | st.sampled_from(["10.0.0.1", "localhost"])
PORTS = (22, 80, 443)
RULES = st.builds(
    HostRule, HOSTS | NAMES.map("*.{}".format) | st.just("*"), st.sampled_from([None, *PORTS])
)


def plainly_matches(rule, name, port, blocking):
    if rule.name == "*":
        has_name = blocking or name not in ("10.0.0.1", "localhost")
    elif rule.name.startswith("*."):
        has_name = name.endswith(rule.name[1:])
    else:
        has_name = name == rule.name
    has_port = port == rule.port or (rule.port is None and (blocking or port in (80, 443)))
    return has_name and has_port


def set_of(rules, blocking):
    return HostSet([(rule, rule) for rule in rules], blocking=blocking)


@given(st.lists(RULES, max_size=6), HOSTS, st.booleans())
def test_a_set_matches_what_its_rules_match(rules, name, blocking):
    for port in PORTS:
        expected = [rule for rule in rules if plainly_matches(rule, name, port, blocking)]
        found = set_of(rules, blocking).matching(name, port)
        assert found in (expected or [None])
        assert not any(rule.is_exact for rule in expected) or found.is_exact
        assert blocking or (port in set_of(rules, blocking).ports(name)) == bool(expected)


@given(st.lists(RULES, max_size=6), RULES, st.booleans())
def test_a_rule_is_covered_only_if_all_that_it_stands_for_is(rules, asked, blocking):
    # No rule has this label, so only a wildcard as wide as the one asked for matches it.
    stranger = asked.name.replace("*", "zz")
    each_port = [
        any(plainly_matches(rule, stranger, port, blocking) for rule in rules)
        for port in asked.ports
    ]
    assert bool(set_of(rules, blocking).covering(asked)) == all(each_port)
    assert (set_of(rules, blocking).meeting(asked) is not None) == any(each_port)
