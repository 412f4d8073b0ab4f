"""Bubblewrap's side of a box: whether it will do, its arguments, and why it failed."""

import functools
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from mintask_shared.base import places
from mintask_shared.base.errors import NO_BOX, REFUSED, Failure
from mintask_shared.fs import nofollow
from mintaskd.box.plan import Bind, File, Folder, Plan, Private, Symlink, System
from mintaskd.core import kernel

_NEEDED_OPTIONS = ("--bind-fd", "--ro-bind-fd", "--disable-userns")
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--disable-userns", "--die-with-parent"),
    *("--cap-drop", "ALL"),  # Started by root, bubblewrap would keep them all.
    *("--proc", "/proc"),
    *("--remount-ro", "/proc"),  # Even with no capability, root could write the host's sysctls.
    *("--dev", "/dev"),
)


def find(chosen: str | None) -> str:
    path = places.program("bwrap", chosen)
    _check_options(path, os.stat(path).st_mtime_ns)
    return path


def _ask(path: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [path, *arguments], env={}, capture_output=True, text=True, errors="replace", timeout=20
    )


def version(path: str) -> str:
    return _ask(path, "--version").stdout.strip()


@functools.lru_cache(maxsize=8)
def _check_options(path: str, _changed: int) -> None:
    # The version number does not tell: distributions backport these options.
    known = _ask(path, "--help").stdout.split()
    if missing := [option for option in _NEEDED_OPTIONS if option not in known]:
        raise Failure.of(
            NO_BOX,
            "bubblewrap is too old",
            f"{path} lacks {', '.join(missing)}",
            "upgrade bubblewrap to 0.10 or later, or set MINTASK_BWRAP to a newer bwrap",
        )


class Arguments:
    """A plan as bubblewrap's options, and the descriptors that they name.

    Bubblewrap closes each of those once it has used it, so none reaches the task.
    """

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        self._stack = stack
        self.fds: list[int] = []
        words = [os.fsencode(word) for word in self._words(plan)]
        # The list is split at NUL, so one in a value would start an option of its own.
        if any(b"\0" in word for word in words) or any("\0" in word for word in plan.command):
            cause = "a value or a path holds a NUL character"
            raise Failure.of(REFUSED, "the box cannot be described", cause, "remove it")
        # From a descriptor, since anyone can read a command line with ps.
        self.options = ["--args", self.memory_file(b"\0".join(words) + b"\0")]

    def memory_file(self, content: bytes) -> str:
        fd = self._stack.enter_context(nofollow.closing(os.memfd_create("mintask")))
        nofollow.write_all(fd, content)
        os.lseek(fd, 0, os.SEEK_SET)
        return self._passed(fd)

    def _passed(self, fd: int) -> str:
        self.fds.append(fd)
        return str(fd)

    def _words(self, plan: Plan) -> Iterator[str | bytes]:
        yield from _ISOLATION
        yield from ("--seccomp", self.memory_file(kernel.keyring_filter()))
        if not plan.network:
            yield "--unshare-net"
        for entry in plan.entries:
            match entry:
                case Bind(path, source, read_only):
                    option = "--ro-bind-fd" if read_only else "--bind-fd"
                    yield from (option, self._passed(source.fd), path)
                case System(path, source_path):
                    yield from ("--ro-bind", source_path, path)
                case Private(path, mode):
                    yield from ("--perms", f"{mode:04o}", "--tmpfs", path)
                case Symlink(path, target):
                    yield from ("--symlink", target, path)
                case File(path, content, mode):
                    yield from ("--perms", f"{mode:04o}", "--file", self.memory_file(content), path)
                case Folder(path):
                    yield from ("--dir", path)
        sealed = [e.path for e in plan.entries if isinstance(e, Private) and e.read_only]
        for path in (*sealed, "/"):
            yield from ("--remount-ro", path)
        yield from ("--chdir", plan.folder)
        for name, value in plan.environment.items():
            yield from ("--setenv", name, value)


def diagnose(path: str) -> Failure:
    """Why a box did not start, found by trying the simplest one that there is."""
    true = places.program("true")
    trial = _ask(path, "--ro-bind", "/", "/", *_ISOLATION, true)
    if trial.returncode == 0:
        cause = "bubblewrap could not set it up, and says why above"
        return Failure.of(NO_BOX, "the box did not start", cause, "put that right and try again")
    said = trial.stderr.strip() or f"{path} exited with status {trial.returncode}"
    return Failure.of(NO_BOX, "no box can start on this machine", said, *cure(path, _read_setting))


def _read_setting(path: str) -> str | None:
    with suppress(OSError):
        return Path(path).read_text().strip()
    return None


def cure(bwrap: str, read: Callable[[str], str | None]) -> tuple[str, ...]:
    """What would let this machine make user namespaces, and the commands for it."""
    for setting, value in (
        ("user/max_user_namespaces", 15000),
        ("kernel/unprivileged_userns_clone", 1),
    ):
        if read(f"/proc/sys/{setting}") == "0":
            command = f"sudo sysctl -w {setting.replace('/', '.')}={value}"
            return (
                "user namespaces are off. Turn them on (and keep that in /etc/sysctl.d):",
                command,
            )
    if any(read(marker) is not None for marker in ("/.dockerenv", "/run/.containerenv")):
        return (
            "this is a container, which must be allowed to make user namespaces and mount /proc. "
            "Start it with:",
            "--security-opt seccomp=unconfined",
            "--security-opt apparmor=unconfined",
            "--security-opt systempaths=unconfined",
        )
    if read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = f"profile mintask-bwrap {bwrap} flags=(unconfined) {{ userns, }}"
        return (
            "AppArmor restricts user namespaces here, as on Ubuntu. Let bubblewrap make them:",
            f"echo 'abi <abi/4.0>, {profile}' | sudo tee /etc/apparmor.d/mintask-bwrap",
            "sudo apparmor_parser -r /etc/apparmor.d/mintask-bwrap",
        )
    return ("let unprivileged users make user namespaces; `unshare --user true` must work",)
