"""Each limit in the manual: all works up to it, and one step further is a refusal that names it.

The network's limits are in test_network_floods.py.
"""

import os
import re
import resource
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.account import FOLDER, Link

KIB, MIB = 1 << 10, 1 << 20
MOST_MEMORY, MOST_CPU_SECONDS = 512 * MIB, 20
RUN, CHECK_POLICY = ("run", "job"), ("policy", "check")
JOB = 'tasks.job.exec = "true"\n'


class Limit(NamedTuple):
    prepare: Callable  # Takes the account and a size, and returns mintask's words.
    fits: int
    too_much: int
    code: int
    named: str
    is_slow: bool


LIMITS = {}


def limit(fits, code, named, too_much=None, is_slow=False):
    def note(prepare):
        LIMITS[prepare.__name__] = Limit(prepare, fits, too_much or fits + 1, code, named, is_slow)

    return note


def pytest_generate_tests(metafunc):
    is_long = metafunc.config.getoption("--long")
    metafunc.parametrize("name", [n for n, each in LIMITS.items() if is_long or not each.is_slow])


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))


def test_up_to_a_limit_works_and_past_it_is_refused(me, name):
    each = LIMITS[name]
    me.tasks(JOB)
    me.mintask(*each.prepare(me, each.fits), preexec_fn=capped)
    done = me.mintask(*each.prepare(me, each.too_much), preexec_fn=capped, code=each.code)
    assert each.named.replace(",", "") in (done.stderr + done.stdout).replace(",", "")
    if (me.state / "control.sock").exists():
        status = Path(f"/proc/{me.daemon_pid()}/status").read_text()
        assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * KIB < MOST_MEMORY


def run_of(me, script="true", **settings):
    me.job(script, **settings)
    return RUN


def numbered(count, value, prefix="n"):
    return {f"{prefix}{number}": value for number in range(count)}


@limit(MIB, 78, "1 MiB")
def bytes_in_a_task_file(me, size):
    me.tasks(JOB.ljust(size, "#"))
    return ("check",)


@limit(MIB, 78, "1 MiB")
def bytes_in_a_policy(me, size):
    me.policy("#" * size)
    return CHECK_POLICY


@limit(32, 78, "32")
def levels_of_nesting(me, size):
    me.tasks(JOB + "stack" + ".a" * (size - 1) + " = 1")
    return ("check",)


@limit(120 * KIB, 78, "120 KiB")
def bytes_in_a_script(me, size):
    return run_of(me, "#" * size)


@limit(120 * KIB, 78, "120 KiB", is_slow=True)
def bytes_in_a_variable(me, size):
    return run_of(me, f"[ ${{#A}} = {size} ]", env_vars={"A": "x" * size})


@limit(128 * KIB - 1, 2, "128 KiB", is_slow=True)
def bytes_in_a_word_with_its_values(me, size):
    me.job(exec="true " + "x" * (size - 100 * KIB) + "%{a}", args={"a": "string"})
    return (*RUN, "--a", "x" * 100 * KIB)


@limit(os.sysconf("SC_ARG_MAX") // (64 * KIB) - 1, 78, "kernel's limit", is_slow=True)
def words_of_64_kib(me, size):
    value = {"type": "string", "default": "x" * 64 * KIB}
    return run_of(me, exec="true" + " %{a}" * size, args={"a": value})


@limit(500, 78, "500")
def arguments(me, size):
    me.job(args=numbered(size, {"type": "string", "default": ""}))
    return ("check",)


@limit(500, 78, "50,000", is_slow=True)
def tasks_that_share_100_settings(me, size):
    shared = "".join(f"defaults.env_vars.V{number} = ''\n" for number in range(100))
    me.tasks(shared + "".join(f"tasks.t{number}.echo = ''\n" for number in range(size)))
    return ("list", "--json")


@limit(25, 78, "25")
def folders_on_a_path(me, size):
    me.job(path=list(numbered(size, None)))
    return ("check",)


@limit(366 * 24 * 3600, 78, "timeout", is_slow=True)
def seconds_of_a_timeout(me, size):
    return run_of(me, timeout=size)


@limit(4095, 77, "4,095", is_slow=True)
def bytes_in_a_key(me, size):
    me.policy(ignore="/deep/**")
    return run_of(me, dirs={("/deep" + f"/{'x' * 200}" * 21)[:size]: "ro"})


@limit(40, 77, "40")
def links_on_the_way(me, size):
    me.make({f"{size}/0": FOLDER} | {f"{size}/{n + 1}": Link(str(n)) for n in range(size)})
    me.policy(allow=f"{me.base}/**")
    me.job(dirs={me.path(f"{size}/{size}"): "ro"})
    return ("check",)


@limit(400, 77, "65,536", too_much=1000, is_slow=True)
def patches_in_a_verdict(me, size):
    me.make(numbered(size, FOLDER, "~/d/"))
    me.policy(allow="~/d/*")
    return run_of(me, dirs=numbered(size, "ro", "~/d/"))


@limit(8500, 2, "9,000", too_much=9000, is_slow=True)
def words(me, size):
    return (*run_of(me, f"[ $# = {size} ]"), "--", *["x"] * size)


@limit(2800, 78, "9,000", too_much=3000, is_slow=True)
def variables(me, size):
    return run_of(me, f'[ "$V{size - 1}" ]', env_vars=numbered(size, "x", "V"))


@limit(128 * KIB - 256, 2, "128 KiB", too_much=128 * KIB, is_slow=True)
def bytes_in_a_sessions_command(me, size):
    me.mintask("session", "create", str(size))
    return ("session", "exec", str(size), "--", "true", "x" * 64 * KIB, "x" * (size - 64 * KIB))


@limit(8190, 78, "8,190")
def characters_in_a_rule(me, size):
    me.policy(deny=(f"/{'x' * 99}" * 82)[:size])
    return CHECK_POLICY


def choices(count):
    return "{" + ",".join(map(str, range(count))) + "}"


@limit(1000, 78, "1,000")
def patterns_in_a_rule(me, size):
    me.policy(deny=f"/x/{choices(size)}")
    return CHECK_POLICY


@limit(100, 78, "100,000", is_slow=True)
def thousands_of_patterns_in_a_policy(me, size):
    me.policy(deny=[f"/x{number}/{choices(1000)}" for number in range(size)])
    return RUN


def fill(folder, size, ending=""):
    """Brings it up to this many files."""
    folder.mkdir(exist_ok=True)
    for number in range(len(os.listdir(folder)), size):
        os.mknod(f"{folder}/{number}{ending}")


@limit(100_000, 77, "100,000", is_slow=True)
def entries_in_a_walk(me, size):
    fill(me.path("~/data"), size)
    me.policy(allow="~/data", deny="*.pem")
    return run_of(me, dirs={"~/data": "ro"})


@limit(100_000, 77, "100,000", is_slow=True)
def entries_in_a_search_for_secrets(me, size):
    fill(me.path("./data"), size - 2)  # The folder and the task file are entries too.
    return ("exec", "true")


@limit(100, 77, "walk_limit", too_much=200, is_slow=True)
def entries_in_a_search_for_a_sessions_patches(me, size):
    fill(me.path("~/data"), size)
    me.policy(allow="~/data/**", walk_limit=150)
    me.tasks("session.patches = [{ source = '~/data/1*', dest = 'data' }]")
    return ("session", "create", str(size))


@limit(200, 77, "200", is_slow=True)
def masks(me, size):
    me.make({f"./{number}.secret": "x" for number in range(size)})
    return ("exec", "--hide", "*.secret", "sh", "-c", "! grep -q x *.secret")


def with_secrets_committed(me):
    me.git("init", "-q")
    me.git("add", "kept")
    me.make({"./kept/changed": "x"})
    return ("exec", "--hide", "kept", "true")


@limit(63 * MIB, 77, "64 MiB", too_much=64 * MIB + 1, is_slow=True)
def bytes_from_the_index(me, size):
    me.make({"./kept/file": bytes(size)})
    return with_secrets_committed(me)


@limit(1000, 77, "1,000", is_slow=True)
def repositories_and_worktrees(me, size):
    me.git("init", "-q")
    for number in range(size - 1):
        record = {"commondir": "../..", "gitdir": f"{me.base}/{number}/.git", "HEAD": "0" * 40}
        me.make({f"./.git/worktrees/{number}/{name}": text for name, text in record.items()})
    return RUN
