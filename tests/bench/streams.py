"""A task's output, on its way out of a box."""

import re
import time
from pathlib import Path

from tests.bench.timing import command, medians, report
from tests.support.account import MINTASK, Account

GIB = 1 << 30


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
    with Account() as account:
        streams(account)
