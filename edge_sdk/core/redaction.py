"""Keeping the passwords of cameras and servers out of everything that is shown or saved."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO
from urllib.parse import unquote

_SCHEME = re.compile(r"\s*([A-Za-z][\w+.-]+):[/\\]+")  # pathlib leaves one slash
_HOST = re.compile(r"(?:[^/?#&]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?([/?#][^@]*)?\Z")
_LOGIN = re.compile(r":.*\S@|:@", re.DOTALL)
_DRIVE_OR_CLOCK = re.compile(r"\A[A-Za-z]:[/\\]|(?<![A-SU-Za-z\d])\d\d?(:\d\d)+(?![A-Ya-z\d])")
_TOKEN = re.compile(r"\?[\w.-]+=|(password|passwd|pwd|-pw)\s*=|[&;]\w*(token|pass|secret|key)=", re.IGNORECASE)
_PIPELINE = re.compile(r"!\s*appsink\b|=.*\s!\s|\s!\s.*=", re.DOTALL)
_URL_IN_PROSE = re.compile(r"[A-Za-z][\w+.-]+:/+(?:[^\s@]*:[^@\n]*@|\S*[@?=])\S*")
_HALF_A_LOGIN = re.compile(r"\w+://[^/@\s:\[]+:(?!\d+([/?#]|\Z))[^@]*")
_stderr_lock = threading.Lock()


def is_address(text: str) -> bool:
    """Whether this is a URL, however mistyped, rather than a file's name."""
    rest = text[_existing_length(text) :]
    return bool(_SCHEME.match(rest) or _TOKEN.search(rest) or _LOGIN.search(_DRIVE_OR_CLOCK.sub("", rest)))


def ends_within_password(text: str) -> bool:
    """As the first part does when a shell splits a URL at a space."""
    return bool(_HALF_A_LOGIN.fullmatch(text))


def redact(text: str) -> str:
    """A path, URL or pipeline, fit to show. Cameras take passwords in the path and query too, so only a host stays."""
    known = _existing_length(text)
    folder, rest = text[:known], text[known:]
    if scheme := _SCHEME.match(rest):
        # With an @ after the first / or ?, there is no telling a password from a host.
        host = _HOST.match(rest[scheme.end() :])
        return f"{folder}{scheme[1]}://{host[1] + (host[2] or '') if host else '...'}"
    if _PIPELINE.search(rest):
        element = re.match(r"\s*([\w-]*)", rest)
        return f"{folder}{element[1] if element else ''} ! ..."
    return f"{folder}<address>" if is_address(text) else text


def redact_prose(text: str) -> str:
    """Only URLs that may hold a secret are cut, so that a link to a manual stays whole."""
    return _URL_IN_PROSE.sub(lambda url: redact(url[0]), text)


@contextmanager
def masking_stderr(source: str) -> Iterator[None]:
    """Hold back what is written to stderr, and then pass it on without any piece that `redact` cuts from `source`.

    FFmpeg and GStreamer quote an address, or what they mistake for its host, past `sys.stderr`.
    """
    pieces = _pieces(f"{source} {unquote(source)}") - _pieces(redact(source))
    if not pieces:
        yield
        return
    choices = b"|".join(re.escape(os.fsencode(piece)) for piece in sorted(pieces, key=len, reverse=True))
    secret = re.compile(rb"(?<![^\W_])(%b)(?![^\W_])" % choices, re.IGNORECASE)
    with _stderr_lock, ExitStack() as stack:
        with suppress(OSError):  # stderr may be closed
            stderr = stack.enter_context(os.fdopen(os.dup(2), "wb", buffering=0))
            held = stack.enter_context(_scratch_file())

            @stack.callback
            def pass_on() -> None:
                os.dup2(stderr.fileno(), 2)
                held.seek(0)
                with suppress(OSError):
                    stderr.write(secret.sub(b"...", held.read()))

            os.dup2(held.fileno(), 2)
        yield


def _scratch_file() -> IO[bytes]:
    """In memory where that is possible, since a device may have no folder to write in."""
    return os.fdopen(os.memfd_create("stderr"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


def _pieces(text: str) -> set[str]:
    return set(re.findall(r"""[^\s/\\:@?#&=;,!"'.]+""", text))


def _existing_length(text: str) -> int:
    """How much of this is the path of something that exists, which is a name whatever it looks like."""
    if re.match(r"\w+://", text):
        return 0
    ends = (separator.end() for separator in re.finditer(r"[/\\]|\Z", text))
    return max((end for end in ends if os.path.lexists(text[:end])), default=0)
