"""Every claim of speed, as a ratio measured in one run. `make bench` prints them."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

from mintask.gate import survey
from mintask.policy import schema
from mintask.policy.rules import Rules
from tests.bench.timing import command, medians, peak_mebibytes, plant, report
from tests.support.account import MINTASK, Account, bwrap

GIB = 1 << 30
IMPORTS = [sys.executable, "-c", "import argparse, socket, msgspec, tomli, wcmatch.glob"]
DENY = [
    *("*.pem", "*.key", "*.p12", "*.kdbx", "id_rsa*", "id_ed25519*", ".env.*", "*secret*"),
    *(".env", ".netrc", ".npmrc", "credentials", "**/.git/hooks/*", "**/.aws/**"),
    *("~/.ssh/**", "~/.gnupg/**", "~/.kube/**", "~/.config/gh/**", "~/.mozilla/**", "~/*/.docker"),
]
FOUR_NAMES = [
    "-name",
    "*.pem",
    "-o",
    "-name",
    "*.key",
    "-o",
    "-name",
    ".env",
    "-o",
    "-name",
    "id_rsa*",
]


def start_up(me):
    me.make({"~/.gitconfig": "", "~/.cache/tool/entry": ""})
    patches = {"file": {"~/.gitconfig": "ro"}, "dir": {"~/.cache/tool": "rw"}}
    me.tasks(job={"exec": "true"}, patched={"exec": "true", "patch": patches})
    me.session()
    run = command(me, MINTASK, "run", "job")
    in_session = command(me, MINTASK, "session", "run", "box", "job")
    ours, imports, session = medians(60, run, command(me, *IMPORTS), in_session)
    report("run of true / the imports", ours, imports, 1.5)
    report("session run / run", session, ours, 1.75)

    bare = [bwrap(), "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    report("run / bare bubblewrap", *medians(30, run, command(me, *bare, "true")))
    me.make({"srt.json": json.dumps(SRT_SETTINGS)})
    peers = {"firejail": (["--quiet"], None), "srt": (["--settings", me.path("srt.json")], 1 / 3)}
    for name, (flags, bar) in peers.items():
        if path := shutil.which(name):
            peer = command(me, path, *flags, "true", env={"PATH": os.environ["PATH"]})
            report(f"run / {name}", *medians(15, run, peer), bar)
        else:
            print(f"run / {name}: it is not on PATH")

    me.mintask("policy", "init")
    me.mintask("policy", "allow", "~/.gitconfig", "~/.cache/tool")
    patched = command(me, MINTASK, "run", "patched")
    report(
        "run, starter policy, two patches / the imports",
        *medians(40, patched, command(me, *IMPORTS)),
        1.5,
    )


SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}


def walk(me):
    small, large = me.path("~/small"), me.path("~/large")
    plant(small, 100)
    plant(large, 1000)
    me.policy(allow="~/*", deny=DENY, walk_limit=2_000_000)
    me.tasks(
        **{top.name: {"exec": "true", "patch": {"dir": {str(top): "ro"}}} for top in (small, large)}
    )

    def walker(top, entries):
        def walk_once():
            rules, seen = Rules(schema.load(str(me.policy_path)), str(me.home), None), [0]
            sight = survey.look(str(top))
            findings = list(
                survey.walk(sight, rules.deny, entries, lambda n: seen.__setitem__(0, n))
            )
            assert (findings, seen) == ([], [entries])

        return walk_once

    find = command(me, "find", small, *FOUR_NAMES)
    ours, theirs, tenfold = medians(11, walker(small, 99_000), find, walker(large, 990_000))
    report(f"walk, 99,000 entries, {len(DENY)} rules / find, 4 names", ours, theirs, 1)
    report("walk of ten times the entries: time", tenfold, ours, 11)
    sizes = [peak_mebibytes(me, "check", name) for name in ("large", "small")]
    report("walk of ten times the entries: memory", *sizes, 1.2, unit="MiB")


def streams(me):
    source = f"head -c {GIB} /dev/zero"
    me.tasks(job={"exec": source}, nothing={"exec": "true"})
    me.session()
    boxed = command(me, "sh", "-c", '"$0" run job | cat >/dev/null', MINTASK)
    plain = command(me, "sh", "-c", f"{source} | cat >/dev/null")
    ours, theirs, start = medians(41, boxed, plain, command(me, MINTASK, "run", "nothing"))
    report("1 GiB through run / a plain pipe", ours, theirs, 1.2)
    report("the same, less a run of true", ours - start, theirs)

    client = me.spawn("session", "run", "box", "job", text=False)
    time.sleep(3)
    received = 0
    while chunk := client.stdout.read(1 << 20):
        received += len(chunk)
        time.sleep(0.02)
    assert (received, client.wait()) == (GIB, 0)
    status = Path(f"/proc/{me.daemon_pid()}/status").read_text()
    peak = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6
    report("daemon's peak, 1 GiB to a slow reader / 150 MB", peak, 150, 1, unit="MB")


if __name__ == "__main__":
    for part in (start_up, walk, streams):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with Account() as account:
                part(account)
