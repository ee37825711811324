"""A job under `user` has that user's rights and no others, though its engine is root."""

import os
import pwd
import shutil

from tests.executors.running import failures, run


def test_a_users_job_gains_nothing_by_its_paths_or_its_output(roots_site):
    site = roots_site
    site.write("closed/open/secret.txt", "for root alone\n")
    (site.folder / "closed").chmod(0o700)
    site.write("key.txt", "a password\n").chmod(0o600)
    site.write("public.txt", "for all\n")
    (site.folder / "roots_link").symlink_to("key.txt")
    own = site.folder / "own"
    own.mkdir()
    shutil.chown(own, "daemon")
    for name, target in {
        "in": "../key.txt",
        "dir": "../closed/open",
        "ok": "../public.txt",
    }.items():
        (own / name).symlink_to(target)
        os.lchown(own / name, pwd.getpwnam("daemon").pw_uid, -1)

    units = run(
        site,
        """
        defaults.user = "daemon"
        jobs.stdin = { run = "cat", stdin = "own/in" }
        jobs.cwd = { run = "cat secret.txt", cwd = "closed/open" }
        jobs.cwd_link = { run = "cat secret.txt", cwd = "own/dir" }
        jobs.probe = { run = "ln -s ../closed/open/secret.txt own/made", require_file = "own/made" }
        jobs.secret = { run = "rev <<< $P", secrets.P.file = "own/dir/secret.txt" }
        jobs.output_link.run = 'ln -sf "$PWD/key.txt" "$JOBNET_OUTPUT"'
        jobs.steers.run = 'echo BASH_ENV=$PWD/own/evil.sh >> "$JOBNET_OUTPUT"'
        jobs.unlisted.run = 'echo TARGET=/etc >> "$JOBNET_OUTPUT"'
        jobs.recovery = { recovers = "steers", user = "root", run = 'echo "${BASH_ENV-unset}"' }

        jobs.ordinary_stdin = { run = "cat", stdin = "own/ok" }
        jobs.ordinary_secret = { run = "rev <<< $P", secrets.P.file = "roots_link" }
        jobs.ordinary_file = { run = "touch own/new", require_file = "own/new" }
        jobs.home = { run = "pwd", cwd = "~" }
        """,
    )
    expected = {
        "stdin": "own/in: Permission denied",
        "cwd": "closed/open: Permission denied",
        "cwd_link": "own/dir: Permission denied",
        "probe": "own/made was not made",
        "secret": "own/dir is a link that the job's user owns",
        "output_link": "exit 1",
        "steers": "BASH_ENV steers programs",
        "unlisted": "TARGET comes from a job under user",
    }
    reasons = failures(units)
    assert reasons.keys() == expected.keys()
    for name, words in expected.items():
        assert words in reasons[name]
    assert site.log("net/recovery") == b"unset\n"
    assert site.log("net/ordinary_stdin") == b"for all\n"
    assert site.log("net/ordinary_secret") == b"drowssap a\n"
    assert site.log("net/home").decode() == os.path.realpath(pwd.getpwnam("daemon").pw_dir) + "\n"
