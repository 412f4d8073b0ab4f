"""Removes each guard in turn, in a copy of the checkout, and expects an assertion to fail.

python -m tests.mutation.run [PART_OF_A_PATH…]
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.util import cache_from_source
from pathlib import Path

import coverage

from tests.mutation import guards, mutants, trial
from tests.mutation.trial import Result
from tests.support.replica import replicate

INSIDE = "--in-the-copy"
RESULTS = "results"
# Some conditions are met only by an ordinary user, and some flags matter only for root.
USERS = {
    "conditions": ("--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    "flags": ("--uid", "0", "--gid", "0", "--cap-add", "ALL"),
}
SECONDS_A_TEST = 30
WORDS = {
    Result.SURVIVED: "missed by every test",
    Result.CRASHED: "only crashed",
    Result.HUNG: "only hung",
    Result.CAUGHT: "caught by an assertion",
}


def contained(wanted):
    """Code without its guards gets no network and nothing to write to but a scratch folder."""
    from tests.support.account import bwrap  # The trials must import the product afresh.

    with tempfile.TemporaryDirectory(prefix="mintask-mutant-") as folder:
        copy, scratch = Path(folder, "copy"), Path(folder, "tmp")
        scratch.mkdir()
        python = replicate(copy)
        walls = [
            *("--unshare-user", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/"),
            *("--bind", "/proc", "/proc", "--dev", "/dev", "--tmpfs", "/run"),
            *("--bind", scratch, "/tmp", "--bind", copy, copy, "--chdir", copy),
            *("--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp"),
        ]
        (copy / RESULTS).touch()
        for source, user in USERS.items():
            program = [python, "-m", __spec__.name, INSIDE, source, *wanted]
            subprocess.run([bwrap(), *walls, *user, *program], check=True)
        results = Counter(Result[name] for name in (copy / RESULTS).read_text().split())
    counts = ", ".join(f"{results[result]} {WORDS[result]}" for result in reversed(Result))
    print(f"{results.total()} guards removed: {counts}")
    return bool(results[Result.SURVIVED]) or not results


def reached_by(files, tests):
    """For each file and line, the tests that run it. They must all pass as the code stands."""
    Path("measured").write_text("[run]\ninclude =\n" + "".join(f"  {name}\n" for name in files))
    options = ["--cov", "--cov-config=measured", "--cov-context=test", "--cov-report="]
    subprocess.run([sys.executable, "-m", "pytest", "-q", *options, *tests], check=True)
    data = coverage.CoverageData()
    data.read()
    return {name: data.contexts_by_lineno(os.path.abspath(name)) for name in files}


def every_condition(is_wanted):
    for pattern, tests in guards.EVERY_CONDITION.items():
        files = [str(path) for path in sorted(Path().glob(pattern))]
        assert files, f"nothing matches {pattern}"
        if files := [name for name in files if is_wanted(name)]:
            for name, contexts in reached_by(files, tests).items():
                for mutant in mutants.of(Path(name).read_text()):
                    if (name, mutant.label) not in guards.WITHOUT_EFFECT:
                        reaching = [each for n in mutant.lines for each in contexts.get(n, ())]
                        ids = sorted({each.rpartition("|")[0] for each in reaching})
                        yield name, mutant, tests if "" in ids or not ids else ids


def one_by_one(is_wanted):
    for name, removals in guards.ONE_BY_ONE.items():
        if is_wanted(name):
            tests = sorted({test for *_, test in removals})
            subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], check=True)
            text = Path(name).read_text()
            for old, new, test in removals:
                line = text[: text.index(old)].count("\n") + 1
                label = old.splitlines()[0].strip()
                yield name, mutants.Mutant([line], label, text.replace(old, new)), [test]


def put(name, text):
    Path(name).write_text(text)
    # Bytecode is keyed on a file's size and its time to the second.
    Path(cache_from_source(name)).unlink(missing_ok=True)


def try_all(source, *wanted):
    def is_wanted(name):
        return not wanted or any(part in name for part in wanted)

    for name, mutant, tests in {"conditions": every_condition, "flags": one_by_one}[source](
        is_wanted
    ):
        original = Path(name).read_text()
        put(name, mutant.text)
        result = trial.run(tests, SECONDS_A_TEST)
        put(name, original)
        with open(RESULTS, "a") as results:
            print(result.name, file=results)
        if result is not Result.CAUGHT:
            print(f"{WORDS[result]}: {name}:{mutant.lines[0]}: {mutant.label}", flush=True)


if __name__ == "__main__":
    sys.exit(try_all(*sys.argv[2:]) if sys.argv[1:2] == [INSIDE] else contained(sys.argv[1:]))
