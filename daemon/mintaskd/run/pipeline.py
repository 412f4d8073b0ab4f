"""One request, from enforcement to the record of how it ended."""

import os
from contextlib import ExitStack

from msgspec.structs import replace

from mintask_shared.base.errors import NO_BOX, Failure
from mintask_shared.base.modes import NetworkMode
from mintask_shared.base.text import printable
from mintask_shared.fs import nofollow
from mintask_shared.protocol import wire
from mintask_shared.protocol.wire import Outcome
from mintask_shared.state.records import Mounted
from mintask_shared.state.runlog import Recorder
from mintask_shared.state.store import Store
from mintask_shared.tasks import options
from mintask_shared.tasks.task import Task
from mintaskd.box import bubblewrap, fixtures, running
from mintaskd.box.plan import Bind, Plan, lay_out
from mintaskd.box.running import Stdio, Supervision
from mintaskd.core import kernel
from mintaskd.core.jobs import Job, as_failure
from mintaskd.core.request import Request
from mintaskd.enforce.approval import enforce, read_task
from mintaskd.enforce.sources import Opener
from mintaskd.lanes import inside
from mintaskd.run import assembly, command

# What a bare shell is held to: it declares nothing.
_NO_TASK = Task(name="", action="exec", template=(), inherit_cwd=True)


def run(store: Store, request: Request, stdio: Stdio, supervision: Supervision) -> Outcome:
    session = request.session.name if request.session else None
    recorder = Recorder(store, request.lane, request.project, request.task, session, request.shell)
    recorder.decisions = request.caller.reasons
    try:
        with ExitStack() as stack:
            outcome = _run(store, request, stdio, supervision, recorder, stack)
    except Exception as error:
        failure = as_failure(error)
        recorder.stopped_by(failure)
        outcome = Outcome.of(failure)
    else:
        recorder.exited(outcome.code, outcome.problems)
    return replace(outcome, problems=outcome.problems + recorder.warnings)


def _run(
    store: Store,
    request: Request,
    stdio: Stdio,
    supervision: Supervision,
    recorder: Recorder,
    stack: ExitStack,
) -> Outcome:
    task = _NO_TASK
    if request.task is not None:
        recorder.task = task = read_task(request, request.task)
    opener = Opener(stack)
    approval = enforce(request, task, store.path, opener)

    flags = options.Options()
    if request.shell:
        words = [os.fsdecode(approval.variables.get("SHELL", b"")) or fixtures.SHELL]
        words += [] if request.script is None else ["-c", request.script]
    else:
        invocation = command.invoke(
            task,
            request.words,
            flags=flags,
            terminal=bool(request.terminal),
            session=request.session.name if request.session else None,
        )
        if isinstance(invocation, str):
            return Outcome(0, output=invocation)
        words = invocation

    bwrap = bubblewrap.find(request.caller.bwrap)
    network = (
        task.network.mode is not NetworkMode.NONE
        and request.caller.network
        and not flags.no_network
    )
    own_socket = stack.enter_context(inside.listening(store, request, network, opener))
    entries, warnings = assembly.entries(request, task, approval, own_socket, store, opener)
    plan = Plan(
        entries,
        words,
        assembly.environment(request, task, approval),
        assembly.working_folder(request, task),
        network,
        request.caller.umask & 0o777,
    )
    mounts = tuple(_mounted(e) for e in entries if isinstance(e, Bind) and e is not own_socket)
    # The record is written while bubblewrap is busy building the box.
    outcome = running.run(
        bwrap, plan, stdio, supervision, lambda: recorder.started(mounts, network)
    )
    return replace(outcome, problems=(*warnings, *outcome.problems))


def _mounted(bind: Bind) -> Mounted:
    return Mounted(printable(bind.path), printable(bind.source.shown), bind.read_only)


def probe(request: wire.Probe, job: Job) -> wire.Probed:
    """Start a real box that holds nothing of the user's, for `mintask doctor`."""
    bwrap = bubblewrap.find(request.bwrap)
    entries = lay_out(fixtures.for_box(request.home), ())
    plan = Plan(entries, [fixtures.SHELL, "-c", "exit 0"], {}, "/", network=True)
    reader, writer = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    with nofollow.closing(reader), nofollow.closing(writer):
        code = running.run(bwrap, plan, Stdio(reader, writer, writer), Supervision(job)).code
    if code:
        cause = f"{fixtures.SHELL} exited with status {code} in it"
        fix = "install bash and util-linux from your distribution"
        raise Failure.of(NO_BOX, "a box starts, but cannot run a command", cause, fix)
    return wire.Probed(
        bwrap,
        bubblewrap.version(bwrap),
        kernel.landlock_abi(),
        kernel.can_cut_off_abstract_sockets(),
    )
