"""What every box has: the system's programs, a little of /etc, private space, and `mintask`."""

import functools
import glob
import grp
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from mintask_shared.base import paths, places
from mintask_shared.state import runlog
from mintaskd.box.plan import Entry, File, Private, Symlink, System

SHELL = "/bin/bash"
LAUNCHER = f"{places.BOX_RUNTIME}/launcher/mintask"

_PUBLIC_SETTINGS = (
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/manpath.config",
    "/etc/maven/logging",  # m2.conf loads this. settings.xml, which holds passwords, stays out.
    "/etc/maven/m2.conf",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    # Public certificates, where Debian, Fedora, Arch, Alpine and SUSE keep them.
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/ca-certificates/extracted",
    "/var/lib/ca-certificates",
)
_PYTHON = f"{places.BOX_RUNTIME}/python"
_GUEST = f"{places.BOX_RUNTIME}/guest.py"


def for_box(home: str) -> list[Entry]:
    return [
        *_system(),
        *_accounts(home),
        Private("/tmp", 0o1777),
        Private("/var/tmp", 0o1777),
        Private(home, 0o700),
        # setsid gives the task a session of its own, and exits 126 or 127 if it cannot start it.
        # Under this name, it says so as "mintask".
        Symlink(LAUNCHER, places.program("setsid")),
        *_guest(),
    ]


def with_mintask_on_path(environment: dict[str, bytes]) -> dict[str, bytes]:
    if "PATH" not in environment:
        return environment
    folder = os.path.dirname(places.BOX_COMMAND).encode()
    return environment | {"PATH": b":".join(filter(None, [folder, environment["PATH"]]))}


def _system() -> Iterator[Entry]:
    # Programs read the time zone's name from the link itself.
    for path in (*places.SYSTEM_FOLDERS, "/etc/localtime"):
        if os.path.islink(path):
            yield Symlink(path, os.readlink(path))
        elif os.path.exists(path):
            yield System(path, path)
    yield from (System(path, path) for path in _PUBLIC_SETTINGS if os.path.exists(path))
    for java in glob.glob("/etc/java-*"):
        yield System(java, java)
        if os.path.isdir(passwords := f"{java}/management"):
            yield Private(passwords, read_only=True)


def _accounts(home: str) -> Iterator[Entry]:
    user, uid, gid = runlog.user_name(), os.getuid(), os.getgid()
    try:
        group = grp.getgrgid(gid).gr_name
    except KeyError:
        group = user
    passwd = f"{user}:x:{uid}:{gid}::{home}:{SHELL}\nnobody:x:65534:65534::/:/bin/false\n"
    yield File("/etc/passwd", passwd.encode())
    yield File("/etc/group", f"{group}:x:{gid}:\nnogroup:x:65534:\n".encode())


@functools.cache
def _guest() -> list[Entry]:
    """The `mintask` of a box, and an interpreter for it wherever ours is installed."""
    python = os.path.realpath("/proc/self/exe")
    entries: list[Entry] = []
    if not (places.is_system(python) and places.is_system(sys.base_prefix)):
        entries, python = list(_borrowed_python(python)), f"{_PYTHON}/bin/python3"
    command = (
        "#!/bin/sh\n"
        f"MINTASK_LIBRARY_PATH=${{LD_LIBRARY_PATH-}} LD_LIBRARY_PATH={_PYTHON}/lib "
        f'exec {python} -IS {_GUEST} "$@"\n'
    )
    return [
        *entries,
        File(_GUEST, Path(__file__).with_name("guest.py").read_bytes()),
        File(places.BOX_COMMAND, command.encode(), 0o755),
    ]


def _borrowed_python(executable: str) -> Iterator[Entry]:
    """Only the interpreter and its standard library, since its prefix may hold the user's data."""
    yield System(f"{_PYTHON}/bin/python3", executable)
    library = sysconfig.get_path("stdlib")
    inside = _PYTHON + paths.join(paths.below(library, sys.base_prefix))
    yield System(inside, library)
    if os.path.isdir(packages := f"{library}/site-packages") and not os.path.islink(packages):
        yield Private(f"{inside}/site-packages", read_only=True)
    shared_name = sysconfig.get_config_var("INSTSONAME")
    if os.path.exists(shared := f"{os.path.dirname(library)}/{shared_name}"):
        yield System(f"{_PYTHON}/lib/{shared_name}", shared)
