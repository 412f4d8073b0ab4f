"""From a command line to a command, and from any failure to a message and an exit code."""

import os

from mintask.ui import console
from mintask_shared.base import places
from mintask_shared.base.errors import NO_BOX, Failure, Problem, describe
from mintask_shared.tasks import options

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: list[str]) -> int:
    _fill_closed_streams()
    try:
        if os.path.exists(places.BOX_SOCKET):
            _hand_over_to_the_box(argv)
        return _dispatch(argv)
    except Failure as failure:
        console.say(*failure.problems)
        return failure.code
    except KeyboardInterrupt:
        console.err("\n")
        return _INTERRUPTED
    except BrokenPipeError:
        return _BROKEN_PIPE
    except OSError as error:
        fix = "put that right, then try again; `mintask doctor` checks the set-up"
        console.say(Problem("mintask could not go on", describe(error), fix))
        return NO_BOX
    except Exception as error:
        console.say(Problem("mintask hit a bug", repr(error), "please report it, with the command"))
        return NO_BOX


def _fill_closed_streams() -> None:
    """Otherwise the next file opened would become stdin or stdout, and be passed to a box."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def _hand_over_to_the_box(argv: list[str]) -> None:
    """A full installation that a box can see still has only that box's socket to ask."""
    os.execv(places.BOX_COMMAND, ["mintask", *argv])


def _dispatch(argv: list[str]) -> int:
    # A task's flags are not known until its file is read, so argparse cannot parse these two.
    # That also spares every run the cost of importing it.
    flags = options.Options()
    if words := options.split(argv, flags, *options.RUN):
        from mintask.commands.run import run_task

        return run_task(words[0], words[1:], flags)
    if words := options.split(argv, flags, "session run NAME TASK"):
        from mintask.commands.session import run_task as run_in_session

        return run_in_session(words[0], words[1], words[2:], flags)

    from mintask.commands import usage

    return usage.dispatch(argv)
