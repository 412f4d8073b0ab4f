"""Commands, as the real bash reads them."""

import subprocess
import tracemalloc

import pytest
import tomli_w

from mintask_shared.base.errors import Failure
from mintask_shared.tasks import actions
from mintask_shared.tasks.taskfile import TaskFile
from mintask_shared.toml.tomlfile import Document
from mintaskd.run import command

VALUE = "a  *'\";\\ $(echo RAN) `echo RAN` ${HOME} %{v}\nEOF\n)"


def words(action, *given):
    table = {**action, "args": {"v": "string", "many": {"type": "Array string", "default": []}}}
    document = Document("minimal.toml", tomli_w.dumps({"tasks": {"t": table}}).encode())
    task = TaskFile("/", document).task("t")
    return command.invoke(task, given, terminal=False, session=None)


def output(script, *given):
    done = subprocess.run(words({"bash": script}, *given), capture_output=True, text=True, env={})
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('printf %s "<%{v}>"', "<@>"),
        ("printf %s '<%{v}>'", "<@>"),
        (r"printf %s $'\t\'%{v}\t'", "\t'@\t"),
        ("""printf %s "it's %{v}" 'say "%{v}"'""", 'it\'s @say "@"'),
        (r"""printf %s \' "\"%{v}" """, "'\"@"),
        ("# it's a comment on %{v}\nprintf %s '%{v}' # don't", "@"),
        ("printf %s $(( (1 + 2) * 2 )) '%{v}'", "6@"),
        ("x=ab; printf %s ${#x} $# a#'%{v}'", "20a#@"),
        ("""printf %s "$(printf %s '%{v}')|$( (printf %s "%{v}") )|'%{v}'" """, "@|@|'@'"),
        ("""printf %s "`printf %s '%{v}'`" """, "@"),
        ("""printf %s "${unset:-"it's %{v}"}" '%{v}'""", "it's @@"),
        ("""printf %s "$%{v}" "\\%{v}" '$%{v}' '\\%{v}'""", "$@\\@$@\\@"),
        ("printf %s $((1 << 2)) '%{v}'\nprintf %s '%{v}'", "4@@"),
        ("cat <<< '%{v}'", "@\n"),
        ("cat <<EOF\nit's '%{v}' $((1))\nEOF\nprintf %s '%{v}'", "it's '@' 1\n@"),
        ("cat <<'EOF'\n$x `y` \\ \"%{v}\"\nEOF\nprintf %s '%{v}'", '$x `y` \\ "@"\n@'),
        ("cat <<-\\A; cat <<B\n\t%{v}\n\tA\nit's\nB\nprintf %s '%{v}'", "@\nit's\n@"),
        ("""printf %s "$(case x in x) printf %s '%{v}';; esac)'%{v}'" """, "@'@'"),
        ("""[[ -d . ]] && printf %s -lt "%{v}" """, "-lt@"),
        ("""printf %s $(( $(printf %s "%{v}" | wc -l) + 1 ))""", "3"),
        ("""[[ "%{v}" == '%{v}' && a =~ [[:alpha:]] ]] && printf %s '%{v}'""", "@"),
        ("""x="%{v}."; printf %s "${x#'%{v}'}" "${x/./'%{v}'}" """, ".@@"),
        ("a[1<<2]=1\nprintf %s '%{v}'", "@"),
        ("printf %s ${unset:- #} a\\ #'%{v}'", "#a #@"),
        ('[ "$$%{v}" = "$$""%{v}" ] && printf same', "same"),
        ("case x in x) printf %s '%{v}';; esac", "@"),
        ("f() { printf %s '%{v}'; }; set -- other; f again", "@"),
    ],
)
def test_a_value_arrives_whole_inside_any_quotes(script, expected):
    assert output(script, "--v", VALUE) == expected.replace("@", VALUE)


def test_bare_it_is_split_like_any_variable_and_still_never_run():
    assert output("printf '<%s>' %{v}", "--v", "a  $(b); c") == "<a><$(b);><c>"


def test_a_list_keeps_its_members_and_later_words_are_the_positional_ones():
    given = ("--many", "a b", "--v", "", "--many", "", "--", "x y", "--v")
    assert output('set -u; printf "<%s>" "%{many}" "%{v}" "$@"', *given) == "<a b><><><x y><--v>"


def test_line_numbers_are_the_scripts_own():
    assert output("\necho $LINENO", "--v", "") == "2\n"


def test_exec_is_split_before_values_go_in():
    action = {"exec": """tool 'x %{v}' %{many} --all=%{many} %{"%"}{v} %{other}"""}
    found = words(action, "--v", VALUE, "--many", "a b", "--many", "c", "--", "z z")
    assert found == ["tool", f"x {VALUE}", "a b", "c", "--all=a b c", "%{v}", "%{other}", "z z"]


@pytest.mark.parametrize(
    "script",
    [
        "echo $((%{v} + 1))",
        '(( "%{v}" )) && echo 3',
        '[[ 1 -lt "%{v}" ]] && echo 3',
        "[[ %{v} -eq 2 ]] && echo 3",
    ],
)
def test_arithmetic_takes_only_numbers(script):
    assert output(script, "--v", "2") == "3\n"
    with pytest.raises(Failure, match="--v has a wrong value"):
        words({"bash": script}, "--v", "a[$(echo RAN)]")


def test_an_exec_that_comes_to_nothing_is_misuse():
    with pytest.raises(Failure, match="no command"):
        words({"exec": "%{many}"}, "--v", "")


@pytest.mark.parametrize("action", ["exec", "bash", "echo", "cmdcmd"])
@pytest.mark.parametrize("use", ["%{v}", " %{v}", " %{many}"])
def test_a_command_that_values_blow_up_is_refused_before_it_is_built(action, use):
    given = ["--v", "x" * 100_000, *["--many", ""] * 2_000]
    tracemalloc.start()
    try:
        with pytest.raises(Failure, match="kernel's limit"):
            words({action: "true " + use * 4_000}, *given)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_the_longest_word_that_is_let_through_is_one_that_the_kernel_takes():
    value = "é" * 65_535
    subprocess.run(words({"exec": "true %{v}x"}, "--v", value), check=True)
    with pytest.raises(Failure, match="128 KiB"):
        words({"exec": "true %{v}xx"}, "--v", value)


def test_a_script_that_its_references_make_too_long_is_refused():
    with pytest.raises(Failure, match="128 KiB"):
        words({"bash": "%{v}" * 20_000}, "--v", "")


def cmdcmd(printed):
    argv = words({"cmdcmd": ["printf", "%s", "%{v}"]}, "--v", printed)
    return subprocess.run(argv, capture_output=True, text=True, input="typed")


@pytest.mark.parametrize(
    "line",
    [
        "a  b\tc\r",
        "$HOME $(echo RAN) `echo RAN` * ~ a;b > c | d",
        r""""a \"b\" \$c \d \\" 'e\' f\ g '' "" '"'é""",
        "a#b # it's a comment",
    ],
)
def test_cmdcmd_splits_a_line_as_exec_would_and_expands_nothing(line):
    expected = "".join(f"<{word}>" for word in actions.split(line))
    assert cmdcmd(f"printf <%s> {line}").stdout == expected


def test_cmdcmd_runs_each_line_in_turn_and_stops_at_a_failure():
    done = cmdcmd("echo one\n\n# nothing\ncat\nsh -c 'exit 3'\necho never")
    assert (done.stdout, done.returncode) == ("one\ntyped", 3)
    done = cmdcmd("echo never\necho 'open")
    assert (done.stdout, done.returncode) == ("", 126)
    failing = words({"cmdcmd": "sh -c 'echo echo never; exit 4'"}, "--v", "")
    done = subprocess.run(failing, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 4)


def test_an_interactive_task_needs_a_terminal():
    with pytest.raises(Failure, match="needs a terminal"):
        words({"exec": "true", "interactive": True}, "--v", "")


def test_here_documents_nested_without_end_are_refused():
    script = "".join(f"$(cat <<E{depth}\n" for depth in range(1000)) + "%{v}\n"
    script += "".join(f"E{depth}\n)\n" for depth in reversed(range(1000)))
    with pytest.raises(Failure, match="nested too deep"):
        words({"bash": script}, "--v", "")
