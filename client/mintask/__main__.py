"""The `mintask` command."""

import gc
import os
import sys


def main() -> None:
    _keep_the_project_off_the_import_path()
    if sys.getfilesystemencoding() != "utf-8":
        # A key must mean the same bytes here as in the daemon, which always uses UTF-8.
        python = [sys.executable, "-EP", "-X", "utf8", "-m", "mintask"]
        os.execv(sys.executable, python + sys.argv[1:])
    gc.disable()  # A run is brief, and makes next to no garbage.

    from mintask.commands import cli

    # Nothing is buffered, and tearing the interpreter down would add a tenth to a run.
    os._exit(cli.main(sys.argv[1:]))


def _keep_the_project_off_the_import_path() -> None:
    """PYTHONPATH often holds `.` or an empty entry, and `python -m` adds the working folder."""
    if not sys.flags.safe_path:
        del sys.path[0]
    if (listed := os.environ.get("PYTHONPATH")) and not sys.flags.ignore_environment:
        added = {os.path.abspath(entry) for entry in listed.split(":")}
        installed = os.path.dirname(os.path.dirname(__file__))
        sys.path[:] = [p for p in sys.path if p == installed or p not in added]


if __name__ == "__main__":
    main()
