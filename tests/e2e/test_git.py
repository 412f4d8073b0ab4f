import pytest

from tests.support.account import FOLDER, Link

TAMPER = """exec 2>/dev/null; dir=$(git rev-parse --git-common-dir)
    echo x > $dir/hooks/pre-commit && echo hook
    git config core.pager evil && echo config
    mv $dir/hooks $dir/moved && echo moved-hooks
    mv .git .moved && echo moved-git && mv .moved .git
    true"""


@pytest.fixture(autouse=True)
def repository(me):
    me.tasks(job={"bash": 'eval "$1"'})
    me.commit_project()


def in_box(me, script, **options):
    return me.mintask("run", "job", "--", script, **options)


def test_daily_git_works(me):
    script = """set -e; echo 1 > f; git add f; git commit -qm one; git switch -qc topic
        echo 2 > f; git stash -q; git status --short; git stash pop -q; git commit -qam two"""
    assert in_box(me, script).stdout == ""
    assert me.git("log", "--format=%s", "topic") == "two\none\nstart\n"


def test_hooks_and_config_are_read_only_even_if_hooks_was_absent(me):
    me.call("rm", "-rf", ".git/hooks")
    assert in_box(me, TAMPER).stdout == ""


def test_a_patch_does_not_lift_the_guards_but_the_policy_can(me):
    me.policy(allow="~/work/**")
    me.job(TAMPER, dirs=dict.fromkeys([me.project / ".git/hooks", me.project / ".git"], "rw"))
    assert me.output() == ""
    me.job(TAMPER)
    me.policy("box.guard_git = false")
    assert me.output().split() == ["hook", "config", "moved-hooks", "moved-git"]


def test_a_guard_never_mounts_what_a_link_leads_to(me):
    me.call("rm", "-rf", ".git/hooks")
    me.make({"~/.ssh/id": "secret", "./.git/hooks": Link(me.path("~/.ssh"))})
    done = in_box(me, "cat .git/hooks/id 2>/dev/null; true")
    assert done.stdout == ""
    assert "hooks could not be made read-only" in done.stderr


def test_a_read_only_project_stays_read_only(me):
    me.policy(allow="~/work/**")
    me.job("touch .git/new 2>/dev/null || echo refused", dirs={me.project: "ro"})
    assert me.output() == "refused\n"


def test_a_linked_worktree_goes_without_git_until_its_repository_is_allowed(me):
    me.git("worktree", "add", "-q", "../side")
    side = me.path("~/work/side")
    assert in_box(me, "true", cwd=side).stderr == ""
    hint = in_box(me, "git status 2>/dev/null", cwd=side, code=128).stderr
    assert hint.endswith("mintask policy allow ~/work/proj/.git\n")
    assert hint.count("\n") == 1

    me.mintask("policy", "allow", "~/work/proj/.git")
    assert (
        in_box(me, "git commit -q --allow-empty -m boxed; ls -A ../proj", cwd=side).stdout
        == ".git\n"
    )
    assert me.git("log", "-1", "--format=%s", "side") == "boxed\n"
    assert in_box(me, TAMPER + "; echo x > .git && echo pointer; true", cwd=side).stdout == ""


def test_a_submodule_works_once_its_repository_is_allowed(me):
    me.make({"~/outer": FOLDER})
    outer = me.path("~/outer")
    me.git("init", "-q", cwd=outer)
    me.git(
        "-c", "protocol.file.allow=always", "submodule", "add", "-q", me.project, "sub", cwd=outer
    )
    me.policy(allow="~/outer/.git/modules/*")
    script = "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m boxed"
    assert in_box(me, f"{script}; {TAMPER}", cwd=outer / "sub").stdout == ""
    assert me.git("log", "-1", "--format=%s", cwd=outer / "sub") == "boxed\n"


def test_a_git_file_cannot_fetch_a_denied_repository(me):
    me.make(
        {
            "~/evil/.git": f"gitdir: {me.project}/.git\n",
            "~/evil/minimal.toml": f"tasks.job.exec = 'ls {me.project}/.git'",
        }
    )
    me.policy(allow="~/**", deny="~/work")
    said = me.complaint(2, cwd=me.path("~/evil"))
    assert "git was absent" in said
    assert 'deny "~/work"' in said


@pytest.mark.parametrize("start", ["proj", "one"])
def test_gc_and_prune_lose_no_other_worktree(me, start):
    for path in (me.path("~/work/one"), me.path("far/two"), me.path("./nested")):
        me.git("worktree", "add", "-q", path)
    me.policy(allow="~/work/proj/.git")
    before = me.git("worktree", "list")
    in_box(
        me,
        "git -c gc.worktreePruneExpire=now gc -q && git worktree prune",
        cwd=me.path(f"~/work/{start}"),
    )
    assert me.git("worktree", "list") == before


def test_a_project_in_a_subfolder_gets_no_git(me):
    me.make({"./sub/minimal.toml": "tasks.job.exec = 'git status'"})
    me.policy(allow="/**")
    assert "not a git repository" in me.complaint(128, cwd=me.path("./sub"))


def test_a_repository_kept_elsewhere_in_the_project_is_guarded(me):
    me.path("./.git").rename(me.path("./.bare"))
    me.make({"./.git": "gitdir: .bare"})
    assert in_box(me, f"git commit -q --allow-empty -m boxed && {{ {TAMPER}; }}").stdout == ""
    me.path("./.git").unlink()
    me.make({"./.git": Link(".bare")})
    done = in_box(me, TAMPER)
    assert (done.stdout, ".git could not be made read-only" in done.stderr) == ("moved-git\n", True)
