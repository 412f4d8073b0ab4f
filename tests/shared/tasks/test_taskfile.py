import os

import pytest

from mintask_shared.base.errors import Failure
from mintask_shared.base.report import render
from mintask_shared.tasks import project
from tests.support.account import FOLDER, Link


def load(me, text):
    me.make({"./minimal.toml": text})
    return project.find(str(me.project))


def fault(me, text):
    with pytest.raises(Failure) as caught:
        load(me, text).task("t")
    assert caught.value.code == 78
    return render(caught.value.problems)


@pytest.mark.parametrize("table", ["patch", "patches"])
@pytest.mark.parametrize("kind", ["dir", "dirs", "file", "files"])
def test_every_spelling_of_a_patch(me, table, kind):
    modes = ["ro", "read-only", "ReadOnly", "rw", "read-write", "ReadWrite"]
    lines = "".join(f'{table}.{kind}."/{n}" = "{mode}"\n' for n, mode in enumerate(modes))
    patches = load(me, f'[tasks.t]\necho = ""\n{lines}').task("t").patches
    assert [patch.read_only for patch in patches] == [True] * 3 + [False] * 3
    assert {patch.is_file for patch in patches} == {kind.startswith("file")}


def test_minimals_package_settings_and_toml_1_1_load_without_a_warning(me):
    found = load(
        me,
        """
        [stack]
        use = "pnpm"
        [stdlib]
        minimum_version = "1"
        [outputs.image]
        type = "oci-image"
        [default]
        state_key = "shared"
        profile = "dev"
        [tasks.t]
        runtime_packages = ["x"]
        exec = "go  'a b' c"
        vars = {
            ESCAPE = "\\e",  # TOML 1.1
        }
        [tasks.stateless]
        state_key = ""
        cmd = ["a b"]
        """,
    )
    task = found.task("t")
    assert (found.warnings, task.warnings) == ([], ())
    assert (task.template, task.state_key) == (("go", "a b", "c"), "shared")
    assert task.variables[0].value == "\x1b"
    assert (found.task("stateless").state_key, found.task("stateless").template) == ("", ("a b",))


@pytest.mark.parametrize(
    ("line", "key", "hint"),
    [
        ('patch.dri."/a" = "ro"', "tasks.t.patch.dri", '"dir"'),
        ('patch.dir."/a" = "rx"', 'tasks.t.patch.dir."/a"', '"ro" or "rw"'),
        ('patch.dir."/a" = ["ro"]', 'tasks.t.patch.dir."/a"', '"ro" or "rw"'),
        ('patch = ["/a"]', "tasks.t.patch", "a table"),
        ("env_vars.PORT = 80", "tasks.t.env_vars.PORT", "a string"),
        ('env_vars."A=B" = ""', 'tasks.t.env_vars."A=B"', "rename"),
        (r'env_vars.A = "\u0000"', "tasks.t.env_vars.A", "NUL"),
        ("env_vars.A = { inherit = false }", "tasks.t.env_vars.A", "inherit = true"),
        ("env_vars.A = { inhert = true }", "tasks.t.env_vars.A", "inherit = true"),
        ('patch."/a" = "ro"', 'tasks.t.patch."/a"', "patch.dir"),
        (f'env_vars.A = "{"x" * 130_000}"', "tasks.t.env_vars.A", "120 KiB"),
        ('network = "false"', "tasks.t.network", "true or false"),
        ('state_key = "../x"', "tasks.t.state_key", "letters"),
        ('args.n = "integer"', "tasks.t.args.n", '"number"'),
        ('args.n = { type = "number", default = "x" }', "tasks.t.args.n.default", "a number"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_names_its_file_line_and_key(me, line, key, hint):
    message = fault(
        me, f'[tasks.other]\nbash = """\n[tasks.t]\n"""\n[tasks.t]\necho = ""\n{line}\n'
    )
    assert f"error: {key}\n" in message
    assert f"{me.project}/minimal.toml:7\n" in message
    assert hint in message
    assert project.find(str(me.project)).task("other").action == "bash"


@pytest.mark.parametrize(
    "actions", ["", 'exec = "a"\nbash = "b"', 'exec = ""', "exec = []", 'exec = "a \'b"']
)
def test_a_task_has_exactly_one_usable_action(me, actions):
    assert "tasks.t" in fault(me, f"[tasks.t]\n{actions}")


def test_an_unknown_key_is_a_warning_that_names_the_nearest(me):
    found = load(me, '[tasks.t]\necho = ""\nnetwrok = false\n[taks]\n')
    assert '"network"' in render(found.task("t").warnings)
    assert '"tasks"' in render(found.warnings)
    found = load(me, '[tasks.t]\necho = ""\nargs.a.hepl = ""\nvars.A = {inherit=true, defualt=""}')
    assert [w.fix.split('"')[1] for w in found.task("t").warnings] == ["help", "default"]


def test_a_backslash_continues_a_line_of_an_exec(me):
    assert load(me, "tasks.t.exec = '''a \\\n  b'''").task("t").template == ("a", "b")


def test_a_byte_order_mark_and_crlf_change_nothing(me):
    text = '[tasks.t]\nbash = """\necho é\necho 2\n"""\npatch.dir."/é" = "ro"\n'
    clean = load(me, text).task("t")
    assert load(me, text.replace("\n", "\r\n").encode("utf-8-sig")).task("t") == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_another_encoding_is_named_as_the_cause(me, encoding):
    assert "not UTF-8" in fault(me, '[tasks.t]\necho = "é"\n'.encode(encoding))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (1 << 20) + "\n", "1 MiB"),
        ("a = " + "[" * 100_000, "32 levels"),
        ("a = " + "{a=" * 40 + "1" + "}" * 40, "32 levels"),
        ("".join(f"k{n}" + ".a" * 900 + "=1\n" for n in range(500)), "32 levels"),
        ("a = " + "9" * 10_000, "digits"),
        ("a = 0x" + "f" * 10_000, "digits"),
        ("[params]\n" + "".join(f"p{n}='bool'\n" for n in range(501)), "limit of 500"),
    ],
    ids=lambda value: value[:12],
)
def test_input_past_a_limit_is_refused_by_name(me, text, limit):
    assert limit in fault(me, text)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_a_regular_file_is_read(me, make):
    make(me.project / "minimal.toml")
    with pytest.raises(Failure, match="not a regular file"):
        project.find(str(me.project))


def test_the_nearest_project_is_found_from_anywhere_in_it(me):
    me.make({"~/minimal.toml": "", "./.minimal/minimal.toml": "", "./a/b": FOLDER})
    for start in ("./", "./a/b", "./.minimal"):
        assert project.find(str(me.path(start))).root == str(me.project)


def test_a_task_file_may_be_a_link_within_its_project(me):
    me.make(
        {"./conf/tasks.toml": '[tasks.t]\necho = ""', "./minimal.toml": Link("conf/tasks.toml")}
    )
    assert project.find(str(me.project)).names == ["t"]


@pytest.mark.parametrize(
    ("name", "target"), [("minimal.toml", "../minimal.toml"), (".minimal", "..")]
)
def test_a_task_file_may_not_be_a_link_that_leads_out(me, name, target):
    me.make({"~/work/minimal.toml": "secret", f"./{name}": Link(target)})
    with pytest.raises(Failure, match="leads out") as caught:
        project.find(str(me.project))
    assert "secret" not in str(caught.value)


def test_a_task_file_above_must_belong_to_the_user(me, monkeypatch):
    me.make({"./minimal.toml": "", "./inner": FOLDER})
    monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    assert project.find(str(me.project)).root == str(me.project)
    with pytest.raises(Failure, match="another user"):
        project.find(str(me.project / "inner"))


@pytest.mark.parametrize("dest", ["/etc/x", "../x", "~/a/../../x", "~", "~/"])
def test_a_seed_stays_beneath_the_sessions_home(me, dest):
    found = load(
        me, f'[session]\npatches = [\n{{source="a",dest="a"}},\n{{source="b",dest="{dest}"}}]'
    )
    with pytest.raises(Failure, match="beneath") as caught:
        found.session()
    assert caught.value.problems[0].where.endswith(":4")
