"""What all commands share: options, output and the way that they fail."""

import argparse
import errno
import json
import re
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from edge_sdk.commands.streams import OutputLostError, guarded_streams
from edge_sdk.core.errors import EdgeError, is_out_of_memory, refuse_address
from edge_sdk.core.progress import say
from edge_sdk.core.redaction import ends_within_password, redact

_ENDED_BY_CTRL_C, _ENDED_BY_READER = 130, 141  # as a shell reports SIGINT and SIGPIPE
_OPTION_NAME = re.compile(r"\A(--[\w-]+=|-\w|)")


def run_command(
    parser: argparse.ArgumentParser, command: Callable[[argparse.Namespace], int | None], argv: Sequence[str] | None
) -> int:
    """Run a command, and end any failure that a user can cause with one message and no traceback."""
    with guarded_streams() as stdout:
        try:
            arguments = _parse(parser, sys.argv[1:] if argv is None else argv)
            stdout.essential = not _writes_files(arguments)
            status = 0
            with _ending_as_on_ctrl_c(), suppress(OutputLostError):
                status = command(arguments) or 0
                stdout.flush()
            return (_lost_output_status(stdout.failure, stdout.essential) if stdout.failure else 0) or status
        except KeyboardInterrupt:
            say(f"{parser.prog}: interrupted")
            return _ENDED_BY_CTRL_C
        except Exception as error:
            if (explained := _explain(error)) is None:
                raise
            say(f"{parser.prog}: {explained}")
            return 1


def _parse(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    for word in filter(ends_within_password, argv):
        raise EdgeError(word, "the address has no valid host and port", "If it holds a space, put it in quotes.")
    # argparse quotes what it rejects, so it gets to reject a copy without passwords.
    parser.parse_args([_redact_argument(word) for word in argv])
    arguments = parser.parse_args(argv)
    for name, value in vars(arguments).items():
        if name != "sources":
            refuse_address(*(value if isinstance(value, list) else [value]))
    return arguments


def _redact_argument(word: str) -> str:
    _, option, value = _OPTION_NAME.split(word, maxsplit=1)
    return option + ("..." if value and option.startswith("--") and redact(option) != option else redact(value))


def _writes_files(arguments: argparse.Namespace) -> bool:
    """Such work is finished even if nothing can be printed."""
    return "output" in arguments or any(getattr(arguments, name, None) for name in ("save", "slices"))


def _lost_output_status(failure: OSError, essential: bool) -> int:
    if isinstance(failure, BrokenPipeError):  # the reader, such as `head`, has what it wanted
        return _ENDED_BY_READER if essential else 0
    if failure.errno == errno.EBADF and not essential:
        return 0
    cause = f"the results cannot be printed ({failure.strerror}){'' if essential else ', but the files were written'}"
    raise EdgeError("stdout", cause, "Check where it leads, and the free space there.")


def _explain(error: Exception) -> EdgeError | None:
    if isinstance(error, EdgeError):
        return error
    if is_out_of_memory(error):
        return EdgeError("system", "there is not enough memory", "Close other programs, or use a smaller input.")
    if isinstance(error, OSError):
        next_step = "Check the path, its permissions and the free space."
        return EdgeError(error.filename or "system", str(error.strerror or error), next_step)
    return None


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """So that `kill` or a closed terminal loses no result. Under `nohup`, SIGHUP stays ignored."""
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    endings = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    try:
        yield
    finally:
        for ending in endings:
            signal.signal(ending, signal.SIG_DFL)


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (default), vulkan (ncnn), cuda or tensorrt (ONNX)")
    parser.add_argument("--threads", type=int, help="CPU threads (default: the usable cores)")
    parser.add_argument("--stem", choices=("opencl", "cuda"), help="run preprocessing and the Focus stem on the GPU")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else, on stdout")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*map(str, row))
    # Without markup and emoji codes, users' names are printed as they are.
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)
