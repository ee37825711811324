"""Runs a command on a real controlling terminal, and gives the screen that its user would see.

A thread reads all that the command writes, as a terminal would, and pyte turns that into a screen
when a test looks. A test can also make the terminal stall or hang up, as an SSH link does.
"""

import fcntl
import os
import select
import struct
import subprocess
import termios
import threading
from contextlib import suppress

import pyte

from tests.harness import JOBNET, until

KEYS = {
    "enter": "\r",
    "escape": "\x1b",
    "tab": "\t",
    "space": " ",
    "backspace": "\x7f",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "ctrl+c": "\x03",
}

# This runs before the command. Opening the terminal in a new session makes it the controlling one.
_TAKE_TERMINAL = 'exec "$@" <"$0" >"$0" 2>&1'

# PYTHONUNBUFFERED would hide a console that is stuck writing to a frozen terminal. The other two
# would override the terminal's size.
_UNWANTED_VARIABLES = ("PYTHONUNBUFFERED", "COLUMNS", "LINES")


class Terminal:
    """Use it in a `with` statement. At the end it kills only the process that it started."""

    def __init__(self, command, env, size=(80, 24), cwd=None):
        self._master, self._slave = os.openpty()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._lock = threading.Lock()
        self._reading = threading.Event()
        self._closed = False
        self._drawn = 0  # how much of the output pyte has been fed
        self.output = bytearray()  # all that the command has written
        self.resize(*size)
        env = {key: value for key, value in env.items() if key not in _UNWANTED_VARIABLES}
        self.process = subprocess.Popen(
            ["sh", "-c", _TAKE_TERMINAL, os.ttyname(self._slave), *map(str, command)],
            env=env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"},
            cwd=cwd,
            start_new_session=True,
        )
        self._reading.set()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @classmethod
    def of(cls, site, *arguments, size=(80, 24), **env):
        """`jobnet ARGUMENTS` at a site."""
        return cls([JOBNET, *arguments], site.env | env, size, site.root)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _read(self):
        while self._reading.wait() and not self._closed:
            readable, _, _ = select.select([self._master], [], [], 0.02)
            if readable and self._reading.is_set():
                self.output += os.read(self._master, 2**16)

    def resize(self, columns, rows):
        with self._lock:
            self._screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, text):
        os.write(self._master, text.encode())

    def press(self, *keys):
        """Type characters, or keys named as in KEYS.

        After Esc, wait for its effect before the next key, or the two are read as Alt and that key.
        """
        self.type("".join(KEYS.get(key, key) for key in keys))

    @property
    def cells(self):
        """By row; each has pyte's `data`, colours and attributes."""
        with self._lock:
            fresh = bytes(self.output[self._drawn :])
            self._drawn += len(fresh)
            self._stream.feed(fresh)
            rows = (self._screen.buffer[y] for y in range(self._screen.lines))
            return [[row[x] for x in range(self._screen.columns)] for row in rows]

    @property
    def lines(self):
        return ["".join(cell.data for cell in row).rstrip() for row in self.cells]

    @property
    def text(self):
        return "\n".join(self.lines)

    def wait_for(self, text):
        until(lambda: text in self.text, lambda: f"{text!r} on this screen:\n{self.text}\n")

    def wait_until_raw(self):
        """Until single keys are read. To begin that discards whatever was typed before."""

        def is_raw():
            _, _, _, local_modes, *_ = termios.tcgetattr(self._slave)
            return not local_modes & termios.ICANON

        until(is_raw, "a prompt for a key")

    def wait_until_gone(self, text):
        until(
            lambda: text not in self.text,
            lambda: f"the end of {text!r} on this screen:\n{self.text}\n",
        )

    def freeze(self):
        """As a stalled link: nothing is read, so writes block once the buffer is full."""
        self._reading.clear()

    def stop_output(self):
        """As Ctrl-S: the command's next write blocks."""
        termios.tcflow(self._slave, termios.TCOOFF)

    def thaw(self):
        self._reading.set()

    def hang_up(self):
        """As a dropped link: the kernel sends SIGHUP."""
        if not self._closed:
            self._closed = True
            self._reading.set()
            self._reader.join()
            os.close(self._master)
            os.close(self._slave)

    def exit_code(self):
        """Waits for the command's end, and for the last that it wrote."""
        until(
            lambda: self.process.poll() is not None,
            lambda: f"the command's end, at this screen:\n{self.text}\n",
        )
        if not self._closed and self._reading.is_set():
            with suppress(OSError):  # the end of a session may have revoked the terminal
                os.write(self._slave, b"\0")
                until(lambda: self.output.endswith(b"\0"), "the last output")
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()
