"""The installed command on a real terminal."""

import base64
import ctypes
import re
import signal
from collections import deque
from itertools import cycle
from pathlib import Path

import pytest

from tests.harness import until
from tests.terminal import Terminal


def test_keys_typed_ahead_mend_the_night_and_no_job_reaches_the_terminal(night):
    night.define(
        "rude", r"""jobs.a.run = 'printf "\033]0;owned\007\033[?1049l\033[32msafe\033[0m\n"'"""
    )
    night.ended(night.start("rude"))
    night.touch("mended")
    with Terminal.of(night) as terminal:
        terminal.wait_for("ERROR duplicate key")
        terminal.type("nRy")
        assert night.reaches("nightly@1", "succeeded").units[2].attempts == 2
        y = next(y for y, line in enumerate(terminal.lines, 1) if "extract" in line)
        terminal.type(f"\x1b[<0;20;{y}M\x1b[<0;20;{y}m")  # a click
        terminal.wait_for("extracted east")
        terminal.type(":rude\r")
        terminal.wait_for(" safe")
        terminal.press("c")
        until(lambda: b"\x1b]52;c;" + base64.b64encode(b"safe\n") in terminal.output, "the copy")
        assert b"owned" not in terminal.output and b"\x1b[?1049l" not in terminal.output
        terminal.resize(160, 45)
        until(lambda: re.search(r"NAME.*\[1 Log\]", terminal.text), "panes side by side")
        night.engine.send_signal(signal.SIGSTOP)
        terminal.press("q")
        assert terminal.exit_code() == 0


def test_all_problems_are_mended_with_a_note_and_the_past_is_searched(night):
    night.touch("mended")
    with Terminal.of(night) as terminal:
        terminal.wait_for("ERROR duplicate key")
        terminal.type("!*R\tkey was stale\ry")
        assert night.reaches("nightly@1", "succeeded").notes[0].text == "key was stale"
        terminal.type("7")
        terminal.wait_for("1 failure")
        terminal.type("sduplicate\r")
        terminal.wait_for("1 line")
        terminal.type("\r")
        terminal.wait_for("attempt 1/2")


def test_the_header_names_the_profile(site):
    site.write("_settings", "max_jobs = 2")
    site.write("_settings.staging.toml", "triggers = false")
    site.write("net", 'jobs.a.run = "true"')
    with Terminal.of(site, JOBNET_PROFILE="staging") as terminal:
        terminal.wait_for("live  [staging]  triggers off")
        terminal.type("qs")
        assert terminal.exit_code() == 0


def test_no_color_and_ascii(night):
    with Terminal.of(night, "--ascii", NO_COLOR="1") as terminal:
        terminal.wait_for("ERROR duplicate key")
        terminal.press("R")
        terminal.wait_for("Will run: stock")
        assert terminal.output.isascii()
        sequences = re.findall(rb"\x1b\[([0-9;]+)m", terminal.output)
        codes = {int(code) for code in b";".join(sequences).split(b";")}
        assert 7 in codes and codes <= {0, 1, 2, 7, 39, 49}


def test_a_locale_without_unicode_gets_ascii_symbols_and_no_question_marks(night):
    with Terminal.of(night, PYTHONIOENCODING="euc_jp") as terminal:
        terminal.wait_for("x failed")


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_bars_and_cursors_stand_out_among_256_colours(night, theme):
    night.env.pop("NO_COLOR", None)
    with Terminal.of(night, COLORTERM="", JOBNET_THEME=theme) as terminal:
        terminal.wait_for("ERROR duplicate key")
        header, page, cursor = (terminal.cells[y][-1].bg for y in range(3))
        terminal.press("tab")
        until(lambda: terminal.cells[2][-1].bg not in (cursor, page), "the cursor at rest")
        assert len({header, page, cursor}) == 3


def test_a_hang_up_hands_over_while_the_screen_is_stuck_and_another_thread_gets_the_signal(site):
    site.write("net", 'jobs.a.run = "true"')
    with Terminal.of(site) as terminal:
        terminal.wait_for("never run")
        terminal.stop_output()
        pid = terminal.process.pid
        keys = cycle("123456")
        switches = deque(maxlen=25)

        def is_stuck():
            terminal.press(next(keys))
            status = Path(f"/proc/{pid}/status").read_text()
            switches.append(re.findall(r"ctxt_switches:\s+(\d+)", status))
            return switches.count(switches[-1]) == switches.maxlen

        until(is_stuck, "a stuck main thread")
        threads = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()}
        other = min(threads - {pid})
        assert ctypes.CDLL(None).tgkill(pid, other, int(signal.SIGHUP)) == 0
        assert terminal.process.wait(40) == 0
    assert site.json("status")["engine"]["pid"] != pid


def test_sigterm_puts_the_terminal_right(night):
    with Terminal.of(night) as terminal:
        terminal.wait_for("nightly")
        terminal.process.terminate()
        assert terminal.exit_code() == 0 and b"\x1b[?1049l" in terminal.output


def processes_under(folder):
    def is_ours(entry):
        try:
            return str(folder).encode() in (entry / "environ").read_bytes()
        except OSError:
            return False

    return list(filter(is_ours, Path("/proc").glob("[0-9]*")))


@pytest.mark.parametrize("ending", ["quit", "hang up"])
def test_the_demo_tells_its_story_and_leaves_nothing(site, ending):
    scratch = site.root / "tmp"
    scratch.mkdir()
    with Terminal.of(site, "demo", size=(200, 70), TMPDIR=str(scratch)) as terminal:
        terminal.wait_for("extracting orders")
        if ending == "quit":
            for sign, keys in (
                ("ERROR duplicate key", ""),
                ("R and then y rerun it", "nRy"),
                (":csv_inbox and Enter go to it", ":csv_inbox\r"),
                ("inbox/*.csv; 2 started", ""),
                ("H releases them", ":nightly@22/reports\rH"),
                ("AT RISK", ":payments@2/transfer\r"),
                ("M y undoes that", "My"),
                ("A and then y give it", "k"),
                ("A approve", "Ay"),  # The caption may come before the console's next poll.
                ("leaves nothing behind", ""),
            ):
                terminal.wait_for(sign)
                terminal.type(keys)
            assert "1 failed" not in terminal.text and "(1 unpaired)" in terminal.text
            assert re.search(r"log_alarm .* 1 started", terminal.text)
            terminal.press("q")
        else:
            terminal.hang_up()
        assert terminal.exit_code() == 0
    until(lambda: not processes_under(scratch), "the end of the demo's processes")
    assert [path for path in site.root.rglob("*") if path not in (scratch, site.folder)] == []
