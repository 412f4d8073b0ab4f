"""What a box learns of the user's git, and what a project cannot make it learn."""

import os

import pytest

from mintask.gate import identity
from mintask_shared.base.errors import Failure
from tests.support.account import Link

ME = "[user]\nname = Me\nemail = me@example.invalid\n"


@pytest.fixture
def given(me, monkeypatch):
    """The settings and ignore rules that git would find in a box."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_", "EMAIL"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(me.home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    me.make({"~/secret": "[http]\nextraHeader = hunter2\n[core]\nexcludesFile = ~/secret\n"})
    me.git("init", "-q")

    def read():
        files = identity.made_up(str(me.project))
        assert b"hunter2" not in b"".join(files.values())
        me.make({"made-up": files[identity.CONFIG_IN_BOX]})
        listed = me.call("git", "config", "-lz", "-f", me.path("made-up")).stdout
        settings = dict(entry.split("\n", 1) for entry in listed.split("\0")[:-1])
        return settings, files.get(settings.get("core.excludesfile"))

    return read


def test_a_box_gets_the_identity_for_this_project_and_nothing_else(me, given):
    me.make(
        {
            "~/.config/git/config": '[user]\nname = "A \\"B\\" \\\\ #\\n[x]"\n'
            "signingKey = hunter2\n",
            "~/.gitconfig": "[http]\nextraHeader = hunter2\n[user]\nemail = home@example.invalid\n"
            '[includeIf "gitdir:~/work/"]\npath = office\n'
            '[includeIf "gitdir:/no/"]\npath = secret\n',
            "~/office": "[user]\nemail = office@example.invalid\n[core]\nexcludesFile = ~/skip\n",
            "~/skip": "# hunter2\n\n*.mine\n",
        }
    )
    settings, rules = given()
    assert settings == {
        "user.name": 'A "B" \\ #\n[x]',
        "user.email": "office@example.invalid",
        "core.excludesfile": "/etc/gitignore",
    }
    assert rules == b"*.mine\n"


def test_gits_variables_and_usual_ignore_file_count(me, given, monkeypatch):
    assert given() == ({}, None)
    me.make({"~/.config/git/ignore": "*.mine"})
    monkeypatch.setenv("EMAIL", "a@example.invalid")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "A")
    settings, rules = given()
    assert (settings["user.email"], settings["author.name"]) == ("a@example.invalid", "A")
    assert rules == b"*.mine"


@pytest.mark.parametrize("setting", ["core.excludesFile", "include.path"])
def test_a_repository_cannot_have_a_secret_copied_into_the_box(me, given, setting):
    me.make({"~/.gitconfig": ME})
    me.git("config", setting, "~/secret")
    assert given() == ({"user.name": "Me", "user.email": "me@example.invalid"}, None)
    assert not identity.look_up(str(me.project)).repository_has_its_own


@pytest.mark.parametrize(
    "settings",
    [
        "[core]\nexcludesFile = leak",
        "[core]\nexcludesFile = ~/work/proj/leak",
        "[include]\npath = ~/work/proj/leak",
        "[include]\npath = ~/work/proj/settings",
    ],
)
def test_nor_can_a_file_of_the_projects_that_the_users_settings_name(me, given, settings):
    me.make(
        {
            "~/.gitconfig": settings,
            "./leak": Link("../../secret"),
            "./settings": "[core]\nexcludesFile = ~/secret",
        }
    )
    assert given()[1] is None


def test_a_git_on_path_or_in_the_project_is_never_run(me, given, monkeypatch):
    me.make({"./git": f"#!/bin/sh\n: > {me.base}/ran", "~/.gitconfig": ME})
    monkeypatch.setenv("PATH", f"{me.project}:.:/usr/bin")
    assert given()[0]["user.name"] == "Me"
    assert not me.path("ran").exists()


@pytest.mark.parametrize("line", ["[broken", "[include]\npath = pipe"])
def test_a_repository_that_git_cannot_read_is_passed_over(me, given, monkeypatch, line):
    monkeypatch.setattr(identity, "_PATIENCE", 0.5)
    me.make({"~/.gitconfig": ME, "./.git/config": line})
    os.mkfifo(me.path("./.git/pipe"))
    assert identity.look_up(str(me.project)).address == "me@example.invalid"


def test_an_address_that_the_repository_includes_from_the_home_counts(me, given):
    me.make({"~/.gitconfig": ME, "~/office/config": "[user]\nemail = office@example.invalid"})
    me.git("config", "include.path", "~/office/config")
    assert given()[0] == {"user.name": "Me", "user.email": "office@example.invalid"}


def test_a_repositorys_own_identity_is_noticed_and_left_to_it(me, given):
    me.git("config", "user.email", "own@example.invalid")
    assert identity.look_up(str(me.project)) == identity.Identity({}, True)


def test_ignore_rules_past_the_limit_are_refused_and_not_cut_short(me, given):
    me.make({"~/.config/git/ignore": "rule\n" * 10_000})
    with pytest.raises(Failure, match="32 KiB"):
        given()


def test_the_ignore_file_is_looked_for_where_git_would(me, given, monkeypatch):
    me.make({"~/settings/git/ignore": "*.mine", "~/leak": "hunter2"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(me.path("~/settings")))
    assert given()[1] == b"*.mine"
    # To git, a relative one is the project's, wherever the user stands.
    me.make({"~/.gitconfig": "[core]\nexcludesFile = leak"})
    monkeypatch.chdir(me.home)
    assert given() == ({"core.excludesfile": "leak"}, None)


def test_an_authors_address_alone_is_an_identity(me, given, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "a@example.invalid")
    assert identity.look_up(str(me.project)).address == "a@example.invalid"


def test_settings_that_git_cannot_read_give_no_identity(me, given):
    me.make({"~/.gitconfig": ME + "[broken"})
    assert identity.look_up(str(me.project)) == identity.Identity({})
