"""Every command at a usual size and at ten times that. Fails if one costs more than tenfold.

Time is the processor's, so a busy machine does not count. Memory is the peak. Both add the
client's to the daemon's.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import tomli_w

from tests.bench.timing import report
from tests.support.account import MINTASK, Account

ROUNDS = 3
MOST_GROWTH = 12  # Tenfold, and a fifth for noise. What is quadratic shows as a hundred.
# A child's peak starts at its parent's size, so a small process stands between.
_METER = """import os, sys
silent = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[silent])
_, status, used = os.wait4(pid, 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))"""


def tasks(me, count):
    me.make({"~/data/file": ""})
    me.policy(allow="~/data", deny=[f"~/private/{number}/**" for number in range(count)])
    each = {
        "exec": "true",
        "args": {"a": {"type": "string", "default": ""}},
        "patch": {"dir": {"~/data": "ro"}},
    }
    me.tasks(**{f"t{number}": each for number in range(count)})
    yield from ("list", "list --json", "check", "check --json", "run t0", "doctor")


def rules(me, count):
    me.make({"~/data/file": ""})
    me.policy(
        allow=["~/data", *(f"~/open/{number}/**" for number in range(count // 2))],
        deny=[f"~/shut/{number}/*.key" for number in range(count // 2)],
    )
    me.job("true", dirs={"~/data": "rw"})
    yield from ("run job", "exec true", "check", "doctor", "policy check", "policy list")
    yield "policy explain ~/data"
    yield "policy allow ~/more", "policy remove ~/more"


def projects(me, count):
    section = {"patches": {"allow": ["~/data"]}, "network": {"allow": ["example.org"]}}
    me.policy(tomli_w.dumps({"projects": {f"~/p/{number}": section for number in range(count)}}))
    me.job("true")
    yield from ("run job", "policy check", "policy list", "doctor")
    yield "policy allow --project ~/more", "policy remove --project ~/more"


def hosts(me, count):
    names = [f"h{number}.example.org" for number in range(count)]
    denied = [f"*.d{number}.example.org" for number in range(count)]
    me.policy(tomli_w.dumps({"network": {"mode": "filtered", "allow": names, "deny": denied}}))
    me.job("true", network={"hosts": names})
    yield from ("run job", "exec true", "check", "policy check", "policy list")
    yield "policy explain --host h0.example.org"


def changes(me, count):
    me.make({f"./d{number % 50}/f{number}": "old\n" for number in range(count)})
    me.job("for f in d*/*; do echo more >> $f; done")
    change = "run --review job"
    me.mintask(*change.split())
    yield from ("changes", "changes --json", "changes diff")
    yield "changes discard", change
    yield "changes apply", change


def files_in_a_session(me, count):
    me.make({f"./d{number % 50}/f{number}": "old\n" for number in range(count)})
    me.job("true")
    yield "session create s", "session destroy s --force"
    me.session()
    yield from ("session sync box", "session run box job", "changes --session box")


def sessions(me, count):
    me.job("true")
    first = me.session()
    for number in range(count - 1):
        shutil.copytree(first, first.with_name(f"s{number}"))
        record = first.with_name(f"s{number}") / "state.json"
        record.write_text(record.read_text().replace('"box"', f'"s{number}"'))
    yield from ("session list", "session list --json", "session run box job")


def log_records(me, count):
    me.job("true")
    me.output()
    (first,) = (me.state / "runs").iterdir()
    for number in range(count - 1):
        shutil.copytree(first, first.with_name(f"20000101-000000-{number:09}"))
    yield from ("log", "log --json", "log last", "ps", "run job")


def submodules(me, count):
    me.job("true")
    me.commit_project()
    commit = me.git("rev-parse", "HEAD").strip()
    for number in range(count):
        me.git("init", "-q", "--template=", f"lib/{number}")
        me.git("update-index", "--add", "--cacheinfo", f"160000,{commit},lib/{number}")
    yield "run job"


USUAL = {
    tasks: 50,
    rules: 500,
    projects: 100,
    hosts: 50,
    changes: 500,
    files_in_a_session: 1000,
    sessions: 10,
    log_records: 100,
    submodules: 10,
}


def cost(me, words):
    """Milliseconds and mebibytes."""
    daemon = Path(f"/proc/{me.daemon_pid()}")
    (daemon / "clear_refs").write_text("5")  # Starts the peak afresh.
    before = daemon_milliseconds(daemon)
    seconds, kibibytes = me.call(sys.executable, "-ISc", _METER, MINTASK, *words).stdout.split()
    peak = int(re.search(r"VmHWM:\s+(\d+)", (daemon / "status").read_text())[1])
    time = float(seconds) * 1000 + daemon_milliseconds(daemon) - before
    return time, (int(kibibytes) + peak) / 1024


def daemon_milliseconds(daemon):
    ticks = (daemon / "stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) * 1000 / os.sysconf("SC_CLK_TCK")


def costs(prepare, count):
    """`prepare` yields each command, alone or with the one that undoes it."""
    found = {}
    with Account() as me:
        me.mintask("daemon", "start")
        for step in prepare(me, count):
            lines = (step,) if isinstance(step, str) else step
            rounds = [[cost(me, line.split()) for line in lines] for _ in range(ROUNDS)]
            for line, measured in zip(lines, zip(*rounds, strict=True), strict=True):
                found[line] = min(measured)
    return found


def main(wanted):
    worst = 0
    for prepare, count in USUAL.items():
        if prepare.__name__ in wanted or not wanted:
            print(f"\n{count * 10:,} {prepare.__name__.replace('_', ' ')} / {count:,}")
            usual, tenfold = costs(prepare, count), costs(prepare, count * 10)
            for line in usual:
                for unit, large, small in zip(
                    ("ms", "MiB"), tenfold[line], usual[line], strict=True
                ):
                    report(f"  {line}", large, small, unit=unit)
                    worst = max(worst, large / small)
    return f"Something grew {worst:.1f} times." if worst > MOST_GROWTH else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
