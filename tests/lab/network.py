"""Hosts for tests: each has its own network, processes, mounts, name and boot id, and a real sshd.

The network is a namespace of its own with no way out, which the test's thread enters. So every lab
can use the same addresses. No namespace has a name, and each ends with the process that made it.
"""

import ctypes
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from tests.harness import require, require_program, require_root, until

USER, UID = "batch", 2000
WITHOUT_PYTHON = "bare"
_NEW_NETWORK = 0x40000000
_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# It is the host's first process, so all the others end when it reads the end of its input.
_BOOT = """
hostname "$NAME"
mount -t tmpfs none /run; mkdir /run/sshd
mount -t tmpfs none "$HIDDEN"
mount --bind "$DISK/home" /home
mount --bind "$DISK/passwd" /etc/passwd
mount --bind "$DISK/boot_id" /proc/sys/kernel/random/boot_id
echo up; read -r
ip link set lo up; ip address add "$ADDRESS/24" dev eth0; ip link set eth0 up
/usr/sbin/sshd -f "$DISK/../sshd_config" -E "$DISK/sshd.log"
read -r
"""

SWITCH_ADDRESS = "10.77.0.1"
_SWITCH = f"""\
link set lo up
link add switch address 02:00:00:00:00:01 up type bridge
address add {SWITCH_ADDRESS}/24 dev switch
"""

_CUT = """\
table ip cut {
    chain incoming { type filter hook input priority 0; %s
    }
    chain outgoing { type filter hook output priority 0; %s
    }
}
"""

_SSHD_CONFIG = """\
HostKey {root}/host_key
AuthorizedKeysFile {root}/user_key.pub
StrictModes no
UsePAM no
PidFile none
AcceptEnv LANG LC_*
Match User {bare}
SetEnv PATH=/nonexistent
"""

_SSH_CONFIG = """\
User {user}
IdentityFile {root}/user_key
IdentitiesOnly yes
IdentityAgent none
SendEnv LANG LC_*
UserKnownHostsFile {root}/known_hosts
GlobalKnownHostsFile none
KexAlgorithms curve25519-sha256
"""


def run(*argv, **options):
    options = {
        "env": {"PATH": _PATH},
        "stdin": None if "input" in options else subprocess.DEVNULL,
    } | options
    done = subprocess.run(
        list(map(str, argv)), capture_output=True, text=True, timeout=60, **options
    )
    assert done.returncode == 0, f"{argv}: {done.stderr}"
    return done.stdout


def files_holding(text, *folders):
    """grep does not mind the files that go while it looks."""
    return subprocess.run(
        ["grep", "-rlsF", text, *folders], capture_output=True, text=True
    ).stdout.splitlines()


def open_to_others(*folders):
    """What group or others have any right to. A socket is guarded by its engine."""
    find = ["find", *folders, "-ignore_readdir_race", "-perm", "/077", "-not", "-type", "s"]
    return subprocess.run(find, capture_output=True, text=True).stdout.splitlines()


def _libc(function, *arguments):
    return getattr(ctypes.CDLL(None), function)(*arguments) == 0


class Network:
    """A network namespace with no way out. It has no name, and ends with its last user."""

    _OWN = "/proc/thread-self/ns/net"

    def __init__(self):
        with self._returning():
            require(_libc("unshare", _NEW_NETWORK), "network namespaces")
            self.descriptor = os.open(self._OWN, os.O_RDONLY)

    @contextmanager
    def _returning(self):
        before = os.open(self._OWN, os.O_RDONLY)
        try:
            yield
        finally:
            if not os.path.samestat(os.fstat(before), os.stat(self._OWN)):
                assert _libc("setns", before, _NEW_NETWORK)
            os.close(before)

    def enter(self):
        """This thread, and what it starts, is on this network from now on."""
        assert _libc("setns", self.descriptor, _NEW_NETWORK)

    @contextmanager
    def entered(self):
        with self._returning():
            self.enter()
            yield

    def run(self, *argv, **options):
        with self.entered():
            return run(*argv, **options)

    def close(self):
        os.close(self.descriptor)


def switched_network():
    """One with a bridge named `switch`, at SWITCH_ADDRESS, to plug others into."""
    network = Network()
    network.run("ip", "-batch", "-", input=_SWITCH)
    return network


class Host:
    """One machine of the lab. Hosts that are given the same `home` share it, as over NFS."""

    def __init__(self, lab, name, number, home=None):
        self.lab = lab
        self.name = name
        self.address = f"10.77.0.{number}"
        self._mac = f"02:00:00:00:00:{number:02x}"
        self._boots = 0
        self.disk = lab.root / name
        self.home = home or self.disk / "home" / USER  # as the test sees it
        self.home_there = str(home or f"/home/{USER}")
        (self.disk / "home").mkdir(parents=True)
        self.wipe_home()
        users = "".join(
            f"{user}:*:{UID}:{UID}::{self.home_there}:/bin/bash\n"
            for user in (USER, WITHOUT_PYTHON)
        )
        (self.disk / "passwd").write_text(Path("/etc/passwd").read_text() + users)
        self._unshare = None  # the process that holds its namespaces, while it is on
        self._is_cut = False
        self._daemons = []

    def wipe_home(self):
        self.home.mkdir(exist_ok=True)
        os.chown(self.home, UID, UID)
        for path in self.home.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def boot(self):
        (self.disk / "boot_id").write_text(f"{uuid.uuid4()}\n")
        env = {
            "PATH": _PATH,
            "NAME": self.name,
            "DISK": self.disk,
            "HIDDEN": self.lab.hidden,
            "ADDRESS": self.address,
        }
        spaces = ("--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._unshare = subprocess.Popen(
            ["unshare", *spaces, "bash", "-ec", _BOOT], env=env, cwd="/", **pipes
        )
        assert self._unshare.stdout.readline() == b"up\n"
        self._boots += 1
        self._cable = f"{self.name}-{self._boots}"
        peer = f"eth0 address {self._mac} netns {self._unshare.pid}"
        plug_in = f"link add {self._cable} master switch up type veth peer name {peer}\n"
        run("ip", "-batch", "-", input=plug_in)
        self._unshare.stdin.write(b"\n")
        until(self._listens, f"sshd on {self.name}")
        return self

    def _listens(self):
        with suppress(OSError), socket.create_connection((self.address, 22), 1) as link:
            return link.recv(3) == b"SSH"
        return False

    def power_off(self):
        """With no word to those it was speaking with."""
        if self._unshare:
            run("ip", "link", "delete", self._cable)
            self._unshare.communicate()
            for daemon in self._daemons:
                daemon.wait()
            self._unshare = None
            self._is_cut = False
            self._daemons = []

    def _entering(self):
        spaces = f"/proc/{self._unshare.pid}/ns"
        pids = f"--pid={spaces}/pid_for_children"
        return [
            "nsenter",
            f"--net={spaces}/net",
            f"--mount={spaces}/mnt",
            f"--uts={spaces}/uts",
            pids,
        ]

    def run(self, *argv, **options):
        """As root."""
        return run(*self._entering(), *argv, **options)

    def spawn(self, *argv, **env):
        """It runs until the host is powered off, at the latest."""
        with (self.disk / f"{Path(argv[0]).name}.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._daemons.append(
                subprocess.Popen([*self._entering(), *argv], env={"PATH": _PATH} | env, **streams)
            )
        return self._daemons[-1]

    def commands(self):
        """The command lines of the user's processes, by their pid on this host."""
        rows = (
            line.split(None, 2)
            for line in self.run("ps", "-eww", "-o", "uid=,pid=,args=").splitlines()
        )
        return {
            int(pid): command
            for uid, pid, command in rows
            if int(uid) == UID and "<defunct>" not in command
        }

    def signal(self, name, *pids):
        self.run("bash", "-c", f"kill -{name} {' '.join(map(str, pids))} || true")

    def cut(self, silently=False, after_bytes=0):
        """Cut ssh off, and nothing else. A cut that is not silent answers with resets."""
        action = "drop" if silently else "reject with tcp reset"
        incoming = f"tcp dport 22 {action}"
        outgoing = "tcp sport 22 tcp flags & rst == 0 drop"
        if after_bytes:
            incoming = f"tcp dport 22 quota over {after_bytes} bytes {action}"
            outgoing = ""
        self.run("nft", "-f", "-", input=_CUT % (incoming, outgoing))
        self._is_cut = True

    def mend(self):
        if self._is_cut:
            self.run("nft", "delete", "table", "ip", "cut")
            self._is_cut = False

    def reset(self):
        """For the next test."""
        if self._unshare is None or self._daemons:
            self.power_off()
            self.boot()
        self.mend()
        while left := self.commands():
            self.signal("KILL", *left)
        self.wipe_home()

    def lines(self, name):
        return (self.home / name).read_text().splitlines() if (self.home / name).exists() else []

    def as_seen_here(self, path):
        """Where the test finds a path in the home folder that a job on this host has named."""
        return self.home / Path(path).relative_to(self.home_there)

    @contextmanager
    def without_its_user(self):
        """As while a directory server is down: the uid cannot be looked up."""
        passwd = self.disk / "passwd"
        users = passwd.read_text()
        passwd.write_text(Path("/etc/passwd").read_text())
        try:
            yield
        finally:
            passwd.write_text(users)

    def touch(self, name):
        (self.home / name).touch()

    def scratch(self):
        return sorted(path.name for path in self.home.glob(".jobnet/*"))


class Lab:
    """`hidden` is the folder where the engines' files are, which no host can see."""

    def __init__(self, hidden):
        require_root()
        for program in ("sshd", "ssh", "ip", "nft", "unshare", "nsenter"):
            require_program(program)
        self.hidden = hidden
        self.hosts = {}
        self._network = switched_network()
        self.root = Path(tempfile.mkdtemp(prefix="jobnet-lab-"))
        self.root.chmod(0o755)
        self._configure()

    def _configure(self):
        root = self.root
        for key in ("host_key", "user_key", "other_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / key)
        (root / "known_hosts").write_text(f"10.77.0.* {(root / 'host_key.pub').read_text()}")
        (root / "sshd_config").write_text(_SSHD_CONFIG.format(root=root, bare=WITHOUT_PYTHON))
        (root / "ssh_config").write_text(_SSH_CONFIG.format(root=root, user=USER))

    @contextmanager
    def entered(self):
        """This thread, and what it starts, is on the lab's network."""
        with self._network.entered():
            yield self

    def run_async(self, function):
        """As `trio.run`, in a process of its own, for a test that has entered the lab.

        Each thread has its own network, and trio keeps idle threads from earlier tests. One of
        those would start ssh outside the lab.
        """
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=lambda: writer.send(trio.run(function)))
        child.start()
        writer.close()
        try:
            return reader.recv()
        finally:
            child.kill()
            child.join()

    def host(self, name, home=None):
        if name not in self.hosts:
            self.hosts[name] = Host(self, name, 10 + len(self.hosts), home)
            self.hosts[name].boot()
        return self.hosts[name]

    def ssh_options(self, *more):
        return [
            *more,
            "-F",
            f"{self.root}/ssh_config",
            "-oServerAliveInterval=1",
            "-oServerAliveCountMax=8",
        ]

    def settings(self, *hosts, keys=""):
        """Their tables for `_settings.toml`."""
        options = self.ssh_options()
        return "".join(
            f'[hosts.{host.name}]\nssh = "{host.address}"\nssh_options = {options}\n{keys}\n'
            for host in hosts
        )

    def close(self):
        with self.entered():
            for host in self.hosts.values():
                host.power_off()
        # The ssh of a killed engine would wait out its keep-alives for a host that is off.
        inside = os.fstat(self._network.descriptor)
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_inside = os.path.samestat((entry / "ns/net").stat(), inside)
                if is_inside and int(entry.name) != os.getpid():
                    os.kill(int(entry.name), signal.SIGKILL)
        self._network.close()
        shutil.rmtree(self.root)
