import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mintask.ui import refusals, snippet
from mintask_shared.base.errors import Failure
from mintask_shared.base.modes import Access, Kind
from mintask_shared.protocol import verdict
from mintask_shared.tasks.task import Patch, Variable
from tests.support.account import FOLDER, Account, Link
from tests.support.judging import decide, judgement, result


@pytest.mark.parametrize(
    "key",
    ["", "~", "a", "~x/a", "$HOME/a", "/a/./b", "~/..", "/a\n", "/\x1b", "/\x85", "/a" * 3000],
)
def test_a_key_must_be_plain(me, key):
    me.policy(allow="**")
    assert result(me, key, "rw") == "bad-key"


def test_two_keys_for_one_path_are_refused(me):
    me.policy(allow="**")
    patches = [Patch(key, Kind.FOLDER, Access.READ_WRITE) for key in ("~/a", f"{me.home}//a/")]
    assert [d.cause for d in judgement(me, *patches).decisions[1:]] == ["rules", "clash"]


def test_nothing_can_lie_beneath_a_declared_file(me):
    me.policy(allow="**")
    patches = [
        Patch("~/a/b/c", Kind.FILE, Access.READ_WRITE),
        Patch("~/a", Kind.FILE, Access.READ_WRITE),
    ]
    assert [d.cause for d in judgement(me, *patches).decisions[1:]] == ["clash", "rules"]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, "undecided"),
        ({"allow": ["~/link"]}, "undecided"),
        ({"allow": ["~/real"]}, "undecided"),
        ({"allow": ["~/link"], "allow_read_only": ["~/real"]}, "allowed"),
        ({"allow": ["~/*"], "ignore": ["~/real"]}, "ignored"),
        ({"ignore": ["~/link"]}, "ignored"),
        ({"allow": ["~/*"], "ignore": ["~/link"], "deny": ["~/re?l"]}, "denied"),
        ({"allow": ["~/*"], "ignore": ["~/real"], "deny": ["~/li?k"]}, "denied"),
    ],
)
def test_every_form_needs_an_allow_and_any_form_can_lose_it(me, rules, expected):
    me.make({"~/real": FOLDER, "~/link": Link("real")})
    me.policy(**rules)
    assert result(me, "~/link") == expected


def test_a_read_only_allow_does_not_grant_writing(me):
    me.policy(allow_read_only="~/new")
    assert result(me, "~/new", "rw") == "undecided"


def test_a_home_that_is_a_link_counts_both_ways(me, monkeypatch):
    me.make({"spelled": Link("me"), "~/data": FOLDER, "~/secret": FOLDER})
    monkeypatch.setenv("HOME", str(me.path("spelled")))
    me.policy(allow="~/data", deny="~/sec*")
    assert [result(me, key) for key in ("~/data", me.home / "secret")] == ["allowed", "denied"]


def test_a_deny_also_counts_where_its_prefix_resolves(me):
    me.make({"~/vault/keys/a.key": "", "~/.keys": Link("vault/keys")})
    me.policy(allow="**", deny="~/.keys/*.key")
    assert result(me, "~/vault/keys/a.key", is_file=True) == "denied"


def test_what_cannot_be_followed_is_refused_even_if_ignored(me):
    me.make({"~/loop": Link("loop"), "~/bytes": Link("\udcff")})
    me.policy(ignore="**")
    assert [result(me, key) for key in ("~/loop", "~/bytes")] == ["unfollowable"] * 2
    me.policy(deny="~/lo*")
    assert result(me, "~/loop") == "denied"


def test_no_allow_lifts_a_protection(me):
    me.make({"~/innocent": Link("/proc/sys"), "~/.local/state/mintask": FOLDER})
    me.policy(allow="/**")
    for key, mode in [
        ("~/innocent", "ro"),
        ("~/.local", "ro"),
        ("~/.config", "rw"),
        (sys.prefix, "rw"),
    ]:
        assert result(me, key, mode) == "protected"
    assert result(me, "~/.config") == "allowed"


def test_an_ignored_declaration_skips_the_later_steps(me):
    me.policy(ignore="/proc")
    assert result(me, "/proc", "rw", is_file=True) == "ignored"


def test_the_kind_must_be_the_declared_one(me):
    me.make({"~/file": "", "~/folder": FOLDER})
    os.mkfifo(me.path("~/pipe"))
    me.policy(allow="~/**")
    for key, is_file in [("file", False), ("folder", True), ("pipe", True), ("file/x", True)]:
        assert result(me, f"~/{key}", "rw", is_file) == "wrong-kind"
    assert [result(me, "~/absent", mode) for mode in ("ro", "rw")] == ["missing", "allowed"]
    assert not me.path("~/absent").exists()


@pytest.mark.parametrize(
    ("deny", "key", "expected"),
    [
        ("~/users/*/.ssh/**", "~/users/u", "reach"),
        ("~/users/*/.ssh/**", "~/users", "reach"),
        ("~/users/*/.ssh/**", "~/users/u/app", "allowed"),
        ("~/users/*/.ssh/**", "~/shortcut", "reach"),
        ("~/short*/x", "~/shortcut", "reach"),
        ("*.pem", "~/users", "reach-everywhere"),
    ],
)
def test_a_deny_that_reaches_into_a_writable_folder_refuses_it(me, deny, key, expected):
    me.make({"~/users/u/app": FOLDER, "~/shortcut": Link("users/u")})
    me.policy(allow="~/**", deny=deny)
    assert result(me, key, "rw") == expected
    assert result(me, key, "ro") == "allowed"
    assert result(me, "~/users/new-file", "rw", is_file=True) == "allowed"


def test_an_undecided_path_that_no_allow_could_save_is_refused_outright(me):
    me.make({"~/data/a.pem": ""})
    me.policy(deny="*.pem")
    assert result(me, "~/data") == "denied-entry"


def test_a_session_home_key_is_judged_as_written(me):
    me.make({"~/tool": Link(".ssh"), "~/.ssh/id": ""})
    me.policy(allow="~/{tool,cache}", ignore="~/skip", deny=["~/.ssh", "~/{cache,skip}/token"])
    keys = ("~/tool", "~/.ssh", "~/cache", "~/skip", "~/other", me.home / "tool")
    found = [result(me, key, "rw", in_session=True) for key in keys]
    assert found == ["allowed", "denied", "reach", "ignored", "undecided", "denied"]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"deny": "~/work"}, "rules"),
        ({"deny": "~/work/proj/keys/*"}, "holds-denied"),
        ({"deny": ["**/.env", "~/work/project"]}, "needs-no-rule"),
        ({"ignore": "**"}, "needs-no-rule"),
    ],
)
def test_the_project_needs_no_rule_but_may_hold_no_denied_prefix(me, rules, cause):
    me.make({"./.env": ""})
    me.policy(**rules)
    (decision,) = judgement(me).decisions
    assert decision.cause == cause


def test_the_project_may_not_hold_the_home_or_the_policy(me):
    me.make(
        {"./policy.toml": "", "~/.config/mintask/user_policy.toml": Link(me.path("./policy.toml"))}
    )
    assert judgement(me).decisions[0].cause == "protected"
    me.project = me.base
    assert judgement(me).decisions[0].cause == "holds-home"


@pytest.mark.parametrize(
    ("path", "outcome", "cause"),
    [
        ("~/tools", "allowed", "needs-no-rule"),
        ("~/tools/x.pem", "refused", "rules"),
        ("~/absent", "ignored", "missing"),
        ("~", "refused", "holds-home"),
        ("~/.cloud", "refused", "holds-denied"),
        ("/sys", "refused", "protected"),
        ("~/pipe", "refused", "wrong-kind"),
        ("~/work/proj/vendor", "refused", "project-link"),
        ("~/work/proj/inner", "allowed", "needs-no-rule"),
        ("~/alias", "allowed", "needs-no-rule"),
    ],
)
def test_a_box_path_is_held_to_what_the_project_is(me, path, outcome, cause):
    me.make({"~/tools/x.pem": "", "~/.cloud": FOLDER, "~/alias": Link("tools")})
    me.make({"./vendor": Link("../../tools"), "./inner": Link("lib"), "./lib": FOLDER})
    os.mkfifo(me.path("~/pipe"))
    me.policy(f'patches.deny = ["*.pem", "~/.cloud/key"]\nbox.read_only = "{path}"')
    judged = judgement(me)
    assert (judged.decisions[-1].outcome, judged.decisions[-1].cause) == (outcome, cause)
    assert refusals.problem(judged.decisions[-1], judged).where == f"{me.policy_path}:2"
    assert len(verdict.decode(judged.verdict()).extra) == (outcome == "allowed")


def test_variables_are_judged_by_name_and_only_approved_values_are_read(me, monkeypatch):
    me.policy('[vars]\nallow = "*_OK"\nignore = "SKIP*"\ndeny = "{AWS,GCP}_*"')
    for name in ("SET_OK", "SKIP_OK", "AWS_OK", "OTHER"):
        monkeypatch.setenv(name, "value")
    variables = [
        Variable(n, True, None) for n in ("SET_OK", "SKIP_OK", "AWS_OK", "OTHER", "UNSET_OK")
    ]
    variables += [Variable("DEFAULT_OK", True, "fallback")]
    variables += [Variable(name, False, "literal") for name in ("MODE", "GCP_ZONE", "SKIPPED")]
    judged = judgement(me, variables=variables)
    assert " ".join(decision.outcome for decision in judged.decisions[1:]) == (
        "allowed ignored refused undecided refused allowed allowed refused ignored"
    )
    assert judged.variables().values == {"SET_OK": b"value", "DEFAULT_OK": b"fallback"}
    assert judged.variables().drop == ("SKIP_OK", "SKIPPED")


def test_a_verdict_that_cannot_fit_is_refused_before_anyone_is_asked(me):
    with pytest.raises(Failure, match="verdict is too large"):
        judgement(
            me, *(Patch(f"~/{'n' * 40}{n}", Kind.FILE, Access.READ_WRITE) for n in range(700))
        )


ODD_NAMES = st.text(st.sampled_from("ab*?[]{},\\$~! '\"é\u202e"), min_size=1, max_size=5)


@settings(max_examples=60)
@given(ODD_NAMES, ODD_NAMES, st.sampled_from(["ro", "rw"]))
def test_a_pasted_snippet_allows_its_declaration_and_no_sibling(me, name, sibling, mode):
    with Account() as other:
        folder = other.base
        other.make(
            {f"to/{name}/in": FOLDER, f"to/{sibling}": FOLDER, f"l/{name}": Link(f"../to/{name}")}
        )
        me.policy("# empty")
        judged = judgement(me, Patch(f"{folder}/l/{name}", Kind.FOLDER, Access(mode)))
        me.policy(snippet.as_toml(snippet.least_rules(judged.decisions[-1], "allow", judged.rules)))
        assert result(me, f"{folder}/l/{name}", mode) == "allowed"
        assert result(me, f"{folder}/l/{name}", "rw") == (
            "allowed" if mode == "rw" else "undecided"
        )
        for path in {"to", f"to/{name}/in", f"to/{sibling}"} - {f"to/{name}"}:
            assert result(me, f"{folder}/{path}", mode) == "undecided"


RULE = st.lists(st.sampled_from(["a", "b", "l", "*", "**"]), min_size=1, max_size=3).map(
    lambda names: "~/t/" + "/".join(names)
)


@settings(max_examples=60)
@given(
    st.fixed_dictionaries(dict.fromkeys(("allow", "ignore", "deny"), st.lists(RULE, max_size=2))),
    RULE,
)
def test_adding_a_deny_never_allows_more(me, rules, deny):
    if not me.path("~/t").exists():
        me.make(
            {"~/t/a/b": FOLDER, "~/t/b/a": FOLDER, "~/t/l": Link("a/b"), "~/t/a/l": Link("../b")}
        )
    asked = [
        (f"~/t/{key}", mode) for key in ("", "a", "b", "l", "a/l", "b/a") for mode in ("ro", "rw")
    ]

    def allowed():
        me.policy(**rules)
        return {one for one in asked if decide(me, *one).outcome == "allowed"}

    before = allowed()
    rules["deny"] = [*rules["deny"], deny]
    assert allowed() <= before
