"""Commands, as the real bash reads them."""

import subprocess

import pytest
import tomli_w

from mintask_shared.base.errors import Failure
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.taskfile import TaskFile
from mintask_shared.toml.tomlfile import Document
from mintaskd.core.request import Request
from mintaskd.run import command

VALUE = "a  *'\";\\ $(echo RAN) `echo RAN` ${HOME} %{v}\nEOF\n)"


def words(action, *given):
    table = {**action, "args": {"v": "string", "many": {"type": "Array string", "default": []}}}
    document = Document("minimal.toml", tomli_w.dumps({"tasks": {"t": table}}).encode())
    request = Request(lane="host", workspace=-1, project="/", home="/", words=given)
    return command.invoke(TaskFile("/", document).task("t"), request, Options())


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
