"""Calling a command, in this process or as the installed script."""

import sys
from pathlib import Path


def script(name):
    return str(Path(sys.executable).with_name(name))


def call(command, capture, *arguments):
    capture.readouterr()
    try:
        status = command.main(list(map(str, arguments)))
    except SystemExit as exit:
        status = exit.code
    return status, *capture.readouterr()
