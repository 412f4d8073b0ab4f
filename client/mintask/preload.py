"""Importing msgspec without the modules that it needs only for work that a client never does.

They are over half of its import, and a fifth of a run. Each is stood in for while msgspec loads,
and the real one is imported if it is ever used. No other module plays such tricks.
"""

import os
import sys
from types import ModuleType

_UNUSED = ("textwrap", "msgspec.inspect", "msgspec.msgpack", "msgspec.toml", "msgspec.yaml")


class _Later(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        __import__(self.__name__)
        return getattr(sys.modules[self.__name__], name)


def msgspec() -> None:
    stand_ins: dict[str, object] = {name: _Later(name) for name in _UNUSED}
    stand_ins["typing_extensions"] = None  # Absent, so msgspec makes do with `typing`.
    stand_ins["platform"] = platform = _Later("platform")
    vars(platform)["system"] = lambda: os.uname().sysname  # All that `uuid` asks of it.
    modules = vars(sys)["modules"]
    for name, stand_in in stand_ins.items():
        modules.setdefault(name, stand_in)
    # Python 3.11 defines all of `datetime` in Python, and then replaces it with this.
    modules.setdefault("datetime", __import__("_datetime"))
    __import__("msgspec")
    for name, stand_in in stand_ins.items():
        if modules.get(name, sys) is stand_in:
            del modules[name]
