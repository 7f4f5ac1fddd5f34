"""The second line of defence: while the user's code runs, its thread cannot write, start programs or go online."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NoReturn

import torch

from edge_sdk.converters.loaders.checkpoint.unknown import RUNTIME_NAME, Gap, holding, stop_at, user_line
from edge_sdk.converters.loaders.checkpoint.user_code.patches import replaced

_FILE_CHANGES = ("chmod", "chown", "link", "mkdir", "remove", "rename", "rmdir", "symlink", "truncate", "utime")
_PROCESS_CHANGES = ("chdir", "exec", "fork", "forkpty", "kill", "posix_spawn", "putenv", "spawn", "system", "unsetenv")
_EVENTS = frozenset(
    (
        *(f"os.{name}" for name in (*_FILE_CHANGES, *_PROCESS_CHANGES)),
        *(f"socket.{name}" for name in ("bind", "connect", "getaddrinfo", "gethostbyname", "sendmsg", "sendto")),
        *("subprocess.Popen", "sqlite3.connect", "_thread.start_new_thread", "_thread.start_joinable_thread"),
    )
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_active = ContextVar("guarded", default=False)


@contextmanager
def guarded() -> Iterator[None]:
    _listen()
    writer = torch.serialization, "_open_zipfile_writer"  # it opens the file from C++, which raises no audit event
    with holding(_active, True), replaced(*writer, lambda *_: forbid("torch.save")):
        yield


def unguarded() -> AbstractContextManager[None]:
    return holding(_active, False)


def forbid(action: str) -> NoReturn:
    origin = f"{action}, and a conversion lets no code write files, start programs or use the network"
    stop_at(Gap(user_line() or "--code", origin, "Take that call out of the model's code."))


@cache
def _listen() -> None:
    sys.addaudithook(_audit)  # Python cannot remove it, so it is idle outside `guarded`


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _active.get() and (event in _EVENTS or (event == "open" and arguments[2] & _WRITING)) and not _is_importing():
        forbid(f"to write {arguments[0]}" if event == "open" else event)


def _is_importing() -> bool:
    """An installed library may fill its caches as it is imported. The user's modules never pass through importlib."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if RUNTIME_NAME in frame.f_builtins:
            return False
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
    return False
