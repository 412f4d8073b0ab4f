"""`mintask list`"""

from mintask.commands import launch
from mintask.ui import console
from mintask_shared.base.modes import NetworkMode
from mintask_shared.tasks import arguments
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Task


def list_tasks(flags: Options, json: bool) -> int:
    task_file = launch.find_project(flags)
    tasks, faults = task_file.summaries()
    if json:
        console.out_json([_as_json(task) for task in task_file.sound_tasks()[0]])
    else:
        console.out(arguments.listing(tasks))
    console.say(*task_file.warnings, *(w for task in tasks for w in task.warnings), *faults)
    if not task_file.names:
        console.remark(f"{task_file.document.path} declares no task")
    return 0


def _as_json(task: Task) -> dict[str, object]:
    return {
        "name": task.name,
        "description": task.description,
        "action": task.action,
        "interactive": task.interactive,
        "network": task.network.mode is not NetworkMode.NONE,
        "args": task.parameters,
        "patches": [
            {"path": patch.key, "is_file": patch.is_file, "read_only": patch.read_only}
            for patch in task.patches
        ],
        "inherits": [variable.name for variable in task.variables if variable.inherit],
    }
