"""What all commands share: options, output and the way that they fail."""

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from edge_sdk.errors import EdgeError
from edge_sdk.progress import say


def run_command(
    parser: argparse.ArgumentParser, command: Callable[[argparse.Namespace], int | None], argv: Sequence[str] | None
) -> int:
    """Run a command, and end any failure that a user can cause with one message and no traceback."""
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no failure
    try:
        with _ending_as_on_ctrl_c():
            return command(arguments) or 0
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except EdgeError as error:
        say(f"{parser.prog}: {error}")
    except OSError as error:
        place = error.filename or "system"
        say(f"{parser.prog}: {place}: {error.strerror or error}. Check the path, its permissions and the free space.")
    except KeyboardInterrupt:
        say(f"{parser.prog}: interrupted")
        return 130
    return 1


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
    parser.add_argument("--threads", type=int, help="CPU threads (default: every usable core)")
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
