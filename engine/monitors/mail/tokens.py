"""Runs a `token_command`, which prints an OAuth2 access token."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from engine.monitors.context import Trouble

_TIMEOUT = 60.0
_MOST_BYTES = 2**16
_LONGEST_COMPLAINT = 300
_SHORTEST_SECRET = 6


def fetch_token(command: tuple[str, ...], folder: Path, environ: Mapping[str, str]) -> str:
    """Blocks, and raises `Trouble`. That never shows the command, which may hold a secret."""
    # Files and not pipes, since the command may leave an agent behind that keeps them open.
    try:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env=environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            _wait(child)
            words = os.pread(output.fileno(), _MOST_BYTES, 0).decode(errors="replace").split()
            complaint = os.pread(errors.fileno(), _MOST_BYTES, 0).decode(errors="replace")
    except OSError as error:
        raise Trouble(f"cannot run token_command: {error.strerror}") from None
    if child.returncode:
        last_line = complaint.strip().rpartition("\n")[-1]
        said = masked(last_line, [*words, *environ.values()])[:_LONGEST_COMPLAINT]
        raise Trouble(f"token_command ended with exit {child.returncode}: {said}".rstrip(": "))
    if len(words) != 1:
        raise Trouble(f"token_command must print the token alone, and printed {len(words)} words")
    return words[0]


def _wait(child: "subprocess.Popen[bytes]") -> None:
    try:
        child.wait(_TIMEOUT)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        raise Trouble(f"token_command did not end within {_TIMEOUT:.0f}s") from None


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
