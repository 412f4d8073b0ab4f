import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wcmatch import glob

from mintask.policy import patterns
from mintask.policy.rules import Rules
from mintask.policy.schema import Policy, Rule
from mintask_shared.base.errors import Failure
from mintask_shared.tasks.task import Variable

FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.CASE
PIECES = ["a", "b", ".a", "*", "?", "[ab]", "[!a]", "{a,b}", "{b,a/b}", r"\*", "[]a]"]
SEGMENT = st.just("**") | st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
PATTERN = st.lists(SEGMENT, min_size=1, max_size=4).map(lambda names: "/" + "/".join(names))
NAMES = ["a", "b", ".a", "ab", "*", "]"]
PATHS = ["/" + "/".join(n) for size in (1, 2, 3) for n in itertools.product(NAMES, repeat=size)]


def compiled(kind, *texts, names=()):
    rules = [Rule("patches", kind, text) for text in texts]
    rules += [Rule("vars", *name) for name in names]
    return Rules(Policy("policy.toml").plus(rules), "/h[o]me", None).paths[kind]


def matches(matcher, path):
    return matcher.after(path).matched is not None


def by_wcmatch(pattern, path):
    """As a folder, since `D/**` is to match D itself."""
    return glob.globmatch(path + "/", pattern, flags=FLAGS)


@given(PATTERN)
def test_the_matcher_agrees_with_wcmatch_on_whole_paths(pattern):
    allow = compiled("allow", pattern)
    assert [p for p in PATHS if matches(allow, p)] == [p for p in PATHS if by_wcmatch(pattern, p)]


@given(st.lists(PATTERN, min_size=1, max_size=3), st.sampled_from(["/", *PATHS[:42]]))
def test_a_folder_of_names_steps_as_each_name_would(texts, folder):
    state = compiled("allow", *texts).after(folder)
    together = state.step_all(NAMES)
    assert [together.get(n, state.otherwise) for n in NAMES] == [state.step(n) for n in NAMES]


SIMPLE = st.lists(st.sampled_from(["a", "b", "*", "a*", "[!a]", "**"]), min_size=1, max_size=4)


@given(SIMPLE.map(lambda names: "/" + "/".join(names)), st.sampled_from(PATHS[:42]))
def test_the_reach_agrees_with_brute_force(pattern, folder):
    tails = (n for size in range(1, 5) for n in itertools.product("ab", repeat=size))
    inside = [f"{folder}/{'/'.join(tail)}" for tail in tails]
    could_match = any(by_wcmatch(pattern + "/**", path) for path in inside)
    assert bool(compiled("deny", pattern).after(folder).alive) == could_match


@given(PATTERN, PATTERN)
def test_a_rule_is_called_covered_only_if_it_is(outer, inner):
    cover, covered = compiled("allow", outer), compiled("allow", inner)
    if all(cover.covers(pattern.segments) for pattern in covered.patterns):
        assert [p for p in PATHS if matches(covered, p) and not matches(cover, p)] == []


def test_covering_sees_through_wildcards():
    (pattern,) = compiled("allow", "/a/x*/**").patterns
    assert compiled("deny", "/a/*").covers(pattern.segments)
    assert not compiled("allow", "/a/*/*").covers(compiled("allow", "/a/x/**").patterns[0].segments)


@pytest.mark.parametrize("text", ["/d", "/d/", "//d//", "/d/**"])
def test_a_folder_is_matched_however_it_is_written(text):
    assert matches(compiled("allow", text), "/d")
    assert not matches(compiled("allow", text), "/D")


def test_only_a_deny_covers_what_lies_beneath():
    covered = [matches(compiled(kind, "/d"), "/d/x") for kind in ("deny", "ignore", "allow")]
    assert covered == [True, False, False]


@pytest.mark.parametrize("text", [".env", "**/.env", "*.env", ".x/.env"])
def test_a_relative_deny_matches_at_any_depth_and_through_dot_folders(text):
    assert matches(compiled("deny", text), "/a/.x/.env")


def test_the_first_rule_that_matches_is_the_one_quoted():
    assert compiled("allow", "/a/*", "/a/b").after("/a/b").matched.text == "/a/*"


@pytest.mark.parametrize("text", ["~/x", "$HOME/x", "${HOME}/x", "{~,/other}/x"])
def test_the_home_is_literal_text(text):
    assert matches(compiled("allow", text), "/h[o]me/x")
    assert not matches(compiled("allow", text), "/home/x")


def test_a_variables_value_is_never_a_pattern(monkeypatch):
    monkeypatch.setenv("DIR", "/*/{a,b},$DIR")
    allow = compiled("allow", "{$DIR,/z}/$$x")
    assert matches(allow, "/*/{a,b},$DIR/$x")
    assert len(allow.patterns) == 2


@given(st.text(st.sampled_from("a*?[]{},\\$~!-. \n"), min_size=1, max_size=6))
def test_an_escaped_name_matches_itself_alone(name):
    (pattern,) = compiled("allow", patterns.escape(f"/x{name}/{name}x")).patterns
    assert pattern.segments == (f"x{name}", f"{name}x")


def for_a_task(kind, *names):
    rules = [Rule("patches", kind, "$SDK"), *(Rule("vars", *name) for name in names)]
    ready = Rules(Policy("policy.toml").plus(rules), "/home", None)
    assert not ready.met_by("/sdk")
    return ready.for_task([Variable("SDK", False, "/sdk")])


def test_a_task_supplies_a_variable_only_to_an_allow_that_lists_its_very_name(monkeypatch):
    assert for_a_task("allow", ("allow", "SDK")).met_by("/sdk")
    for kind, *names in [
        ("allow",),
        ("allow", ("allow", "SD*")),
        ("allow", ("allow", "SDK"), ("deny", "S*")),
        ("deny", ("allow", "SDK")),
    ]:
        with pytest.raises(Failure, match="SDK is unset"):
            for_a_task(kind, *names)
    monkeypatch.setenv("SDK", "/mine")
    assert not for_a_task("allow", ("allow", "SDK")).met_by("/sdk")


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("allow", "cache/**", "relative"),
        ("allow", "{/a,b}", "relative"),
        ("deny", "~root/.ssh", "followed by /"),
        ("deny", "/a/../b", r"\.\."),
        ("deny", "/[z-a]", "no name"),
        ("deny", "${A:-/b}", "does not start"),
        ("deny", "$UNEXPANDED/**", "not the home"),
        ("deny", "$EMPTY/x", "unset or empty"),
        ("deny", "/" + "{a,b}" * 40, "1000 patterns"),
        ("deny", "/{1..999999999999}", "1000 patterns"),
        ("deny", "/" + "{a," * 1900 + "}" * 1900, "1000 patterns"),
        ("deny", "/" + "a" * 10_000, "longer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_pattern_that_would_not_do_what_it_says_is_an_error(kind, text, cause, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.setenv("UNEXPANDED", "~/.ssh")
    with pytest.raises(Failure, match=cause) as caught:
        compiled(kind, text)
    assert caught.value.code == 78


@given(st.lists(PATTERN, min_size=2, max_size=4))
def test_many_patterns_answer_as_the_first_that_matches_alone(texts):
    together, alone = compiled("allow", *texts), [compiled("allow", text) for text in texts]
    for path in PATHS[:60]:
        state, states = together.after(path), [matcher.after(path) for matcher in alone]
        assert state.matched == next((each.matched for each in states if each.matched), None)
        assert bool(state.alive) == any(each.alive for each in states)


def test_a_deny_starts_in_each_folder_above_its_fixed_prefix():
    deny = compiled("deny", "/*/x", "/none/such/*/key", "/none/such/other")
    found = [deny.starting_in(path) for path in ("/none", "/none/such/other", "/none/such/a", "/x")]
    assert [each and each.rule.text for each in found] == [
        *("/none/such/*/key", "/none/such/other"),
        *(None, None),
    ]
    assert compiled("deny").starting_in("/") is None
