"""`mintask run`: the project itself, with the client's descriptors for stdio."""

import os
import socket

from mintask_shared.fs import nofollow
from mintask_shared.protocol import wire
from mintask_shared.state.store import Store
from mintaskd.box.running import Stdio, Supervision
from mintaskd.core.jobs import Job
from mintaskd.core.request import Request, bad_request, open_project
from mintaskd.run import pipeline


def run(
    store: Store, message: wire.Run, fds: list[int], job: Job, client: socket.socket
) -> wire.Outcome:
    stdio = _checked_stdio(fds)
    with nofollow.closing(open_project(message.project, message.home)) as workspace:
        request = Request(
            lane="host",
            workspace=workspace,
            project=message.project,
            home=message.home,
            task=message.task,
            words=tuple(map(os.fsdecode, message.words)),
            shell=message.shell or message.task is None,
            terminal=stdio.is_terminal,
            verdict=message.verdict,
            variables=message.variables,
            caller=message.caller,
            repository=message.repository,
            guard_git=message.guard_git,
        )
        return pipeline.run(store, request, stdio, Supervision(job, [client]))


def _checked_stdio(fds: list[int]) -> Stdio:
    """Only pipes and a pseudo-terminal: a box could reopen a file for writing through /proc.

    A terminal that someone is using fails later, when the task tries to take it for its own.
    """
    if len(fds) != len(Stdio._fields):
        raise bad_request("a run needs three descriptors")
    stdio = Stdio(*fds)
    for fd in fds:
        is_the_terminal = stdio.is_terminal and os.path.sameopenfile(fd, stdio.stdin)
        if not nofollow.is_pipe(fd) and not is_the_terminal:
            raise bad_request("a box's stdio must be pipes, or a pseudo-terminal of its own")
    return stdio
