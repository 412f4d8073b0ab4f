"""Removes each guard in turn, in a copy of the checkout, and expects a test to fail."""

import ast
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.replica import replicate

GATE = ["tests/client/test_gate.py", "tests/client/test_walk.py"]
ENFORCE = ["tests/daemon/test_enforce.py"]
BOX = ["tests/e2e/test_box.py"]

# In these files every `if` is made never to fire, and every operand of an `or` is dropped.
EVERY_CONDITION = {
    "client/mintask/gate/steps.py": GATE,
    "client/mintask/gate/survey.py": GATE,
    "shared/mintask_shared/protocol/verdict.py": ["tests/shared/test_verdict.py"],
    "shared/mintask_shared/fs/protected.py": ["tests/shared/test_protected.py"],
    "shared/mintask_shared/fs/links.py": ["tests/shared/test_links.py"],
    "daemon/mintaskd/enforce/holding.py": ENFORCE,
    "daemon/mintaskd/enforce/approval.py": ENFORCE,
    "daemon/mintaskd/enforce/sources.py": ENFORCE,
}

# Guards that are a flag or a call: the file, the text, what replaces it, and the tests to run.
ONE_BY_ONE = [
    ("daemon/mintaskd/box/bubblewrap.py", '*("--cap-drop", "ALL"),', "", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '*("--remount-ro", "/proc"),', "", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '"--disable-userns", "--die', '"--die', BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '"--unshare-ipc", ', "", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '"--unshare-uts", ', "", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", "if not plan.network", "if False", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '(*sealed, "/")', "sealed", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", '"--ro-bind-fd" if read_only else', "", BOX),
    ("daemon/mintaskd/box/bubblewrap.py", 'b"\\0" in word', "False", ["tests/daemon"]),
    ("daemon/mintaskd/core/kernel.py", "in _ADD_KEY:", "in []:", BOX),
    ("daemon/mintaskd/box/running.py", "    kernel.cut_off_abstract_sockets()\n", "", BOX),
    (
        "daemon/mintaskd/box/running.py",
        "env={},\n            pass_fds",
        "env=plan.environment, pass_fds",
        BOX,
    ),
    ("daemon/mintaskd/box/running.py", "; kill -s KILL 0", "", ["tests/stress/test_faults.py"]),
    ("daemon/mintaskd/core/listeners.py", "uid == os.getuid() and", "True or", BOX),
    ("daemon/mintaskd/box/plan.py", "view.resolve(bind.path, skip=previous)", "bind.path", BOX),
    ("daemon/mintaskd/box/plan.py", "    _check_link_free(entries)\n", "", ["tests/daemon"]),
    ("daemon/mintaskd/box/plan.py", ":= protected.reserved(at.path)", ":= None", ["tests/daemon"]),
    ("daemon/mintaskd/run/pipeline.py", "task.network and ", "", BOX),
    ("daemon/mintaskd/run/pipeline.py", " and request.caller.network", "", BOX),
    ("daemon/mintaskd/lanes/host.py", "if not nofollow.is_pipe(fd)", "if False", ["tests/daemon"]),
    ("daemon/mintaskd/lanes/inside.py", "if self._network and", "if False and", BOX),
    ("daemon/mintaskd/run/assembly.py", "*git.pins, ", "", ["tests/e2e/test_git.py"]),
    ("daemon/mintaskd/run/assembly.py", ", *git.guards", "", ["tests/e2e/test_git.py"]),
    ("daemon/mintaskd/run/assembly.py", ", git.markers", "", ["tests/e2e/test_git.py"]),
    (
        "shared/mintask_shared/fs/nofollow.py",
        " | os.O_NOFOLLOW",
        "",
        ["tests/stress/test_races.py"],
    ),
    ("shared/mintask_shared/fs/nofollow.py", " | os.O_EXCL", "", ENFORCE),
    (
        "client/mintask/__main__.py",
        "    _keep_the_project_off_the_import_path()\n",
        "",
        ["tests/e2e/test_run.py"],
    ),
    ("client/mintask/policy/rules.py", "if on_disk != prefix", "if False", GATE),
]


def without_each_condition(text):
    for position, original in enumerate(ast.walk(ast.parse(text))):
        if isinstance(original, ast.If):
            variants = [(original.test, None)]
        elif isinstance(original, ast.BoolOp) and isinstance(original.op, ast.Or):
            variants = [(operand, number) for number, operand in enumerate(original.values)]
        else:
            continue
        for removed, number in variants:
            node = list(ast.walk(tree := ast.parse(text)))[position]
            if number is None:
                node.test = ast.BoolOp(ast.And(), [node.test, ast.Constant(False)])
            else:
                node.values[number] = ast.Constant(None)
            yield f"line {removed.lineno}: {ast.unparse(removed)}", ast.unparse(tree)


def mutants(copy):
    for name, tests in EVERY_CONDITION.items():
        for label, text in without_each_condition((copy / name).read_text()):
            yield name, label, text, tests
    for name, old, new, tests in ONE_BY_ONE:
        text = (copy / name).read_text()
        assert old in text, f"{name} no longer has {old!r}"
        yield name, old.strip(), text.replace(old, new), tests


def passes(python, copy, tests):
    # Bytecode is keyed on a file's size and its time to the second, so keep none of ours.
    for cache in (
        c for side in ("client", "daemon", "shared") for c in (copy / side).rglob("*.pyc")
    ):
        cache.unlink()
    command = ["timeout", "300", python, "-m", "pytest", "-xq", "--ff", *tests]
    return subprocess.run(command, cwd=copy, capture_output=True, env=os.environ).returncode == 0


def main(only=""):
    with tempfile.TemporaryDirectory(prefix="mintask-mutant-") as folder:
        python = replicate(copy := Path(folder))
        chosen = [mutant for mutant in mutants(copy) if only in mutant[0]]
        assert passes(python, copy, sorted({test for mutant in chosen for test in mutant[3]}))
        survivors = 0
        for name, label, text, tests in chosen:
            original = (copy / name).read_text()
            (copy / name).write_text(text)
            if passes(python, copy, tests):
                survivors += 1
                print(f"No test missed this guard: {name}, {label}", flush=True)
            (copy / name).write_text(original)
    print(f"{len(chosen)} guards removed, {len(chosen) - survivors} caught")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
