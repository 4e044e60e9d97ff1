"""A robot for tests: a real OpenSSH server on loopback, behind a relay that can cut the connection."""

import contextlib
import getpass
import os
import select
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
needs_sshd = pytest.mark.skipif(
    not (SSHD and shutil.which("ssh")), reason="needs openssh-server and openssh-client"
)
PASSWORD = "it's a $test"
PRIVATE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

# A stock board in namespaces of its own: nothing that is done to its users or its /etc is seen outside.
_STOCK_BOARD = """
set -e
mount -t tmpfs tmpfs /run
mkdir -p /run/sshd /run/systemd/system /run/upper /run/work
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
for folder in /opt /var/lib /var/log /var/tmp /home /usr/local/sbin; do
  mkdir -p "disk$folder"
  mount --bind "disk$folder" "$folder"
done
chmod 1777 /var/tmp
install "$SYSTEMCTL" /usr/local/sbin/systemctl
install -m 644 client.pub /run/keys
useradd --create-home pi
printf 'pi:%s\\n' "$PASSWORD" | chpasswd
printf 'Defaults !fqdn\\npi ALL=(ALL) ALL\\n' > /etc/sudoers.d/pi
"$@" -o AuthorizedKeysFile=/run/keys &
wait
"""


def can_be_a_stock_board():
    """Whether this machine can hold a private system with its own users, as root can."""
    if os.geteuid() or not all(map(shutil.which, ("unshare", "sudo", "setpriv", "/usr/bin/python3"))):
        return False
    check = (
        "mount -t tmpfs tmpfs /run && mkdir /run/u /run/w && "
        "mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/u,workdir=/run/w /etc"
    )
    return subprocess.run([*PRIVATE, "sh", "-c", check], capture_output=True).returncode == 0


def until(condition, within_s=120):
    deadline_s = time.monotonic() + within_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.2)
    return found


class Relay:
    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.bytes_left = float("inf")
        self._ends = []
        self._thread = threading.Thread(target=self._serve, args=(port,), daemon=True)
        self._thread.start()

    def close(self):
        # A thread left in accept() would take the connections of the next listener with its descriptor.
        self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        self._thread.join()
        self.listener.close()

    def cut(self):
        for end in self._ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _serve(self, port):
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
                    self._ends = [near, far]
                    with contextlib.suppress(OSError):
                        self._pass(near, far)

    def _pass(self, near, far):
        while True:
            for end in select.select([near, far], [], [])[0]:
                data = end.recv(1 << 16)
                self.bytes_left -= len(data)
                if not data or self.bytes_left < 0:
                    self.bytes_left = float("inf") if data else self.bytes_left
                    return
                (far if end is near else near).sendall(data)


class Loopback(contextlib.AbstractContextManager):
    def __init__(self, folder, stock=False):
        for name in ("host", "client"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = reserved.getsockname()[1]
        settings = [f"ListenAddress=127.0.0.1:{port}", f"HostKey={folder / 'host'}", "PidFile=none"]
        settings += ["StrictModes=no", "UsePAM=no", "PasswordAuthentication=no"]
        self.uploads = folder / "disk/var/tmp"
        self.uploads.mkdir(parents=True)
        if not stock:
            settings += [f"AuthorizedKeysFile={folder / 'client.pub'}", f"SetEnv=TMPDIR={self.uploads}"]
            if not os.geteuid():
                Path("/run/sshd").mkdir(exist_ok=True)
        command = [SSHD, "-D", "-e", "-f", os.devnull, *(f"-o{setting}" for setting in settings)]
        given = {"PASSWORD": PASSWORD, "SYSTEMCTL": str(Path(__file__).with_name("systemctl.sh"))}
        with (folder / "sshd.txt").open("wb") as log:
            self._server = subprocess.Popen(
                [*PRIVATE, "sh", "-c", _STOCK_BOARD, "sh", *command] if stock else command,
                cwd=folder,
                env={**os.environ, **given},
                stderr=log,
            )
        until(lambda: "listening" in (folder / "sshd.txt").read_text() or self._server.poll() is not None)
        assert self._server.poll() is None, (folder / "sshd.txt").read_text()
        self.relay = Relay(port)
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.relay.port} {(folder / 'host.pub').read_text()}")
        self.config = folder / "ssh_config"
        self.config.write_text(
            f"Port {self.relay.port}\nIdentityFile {folder / 'client'}\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {self.known_hosts}\nBatchMode yes\n"
        )
        self.host = f"{'pi' if stock else getpass.getuser()}@127.0.0.1"
        self.arguments = [self.host, "--ssh-config", str(self.config)]

    def shell(self, command):
        ssh = ["ssh", "-F", self.config, self.host, command]
        return subprocess.run(
            ssh, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        ).stdout

    def __exit__(self, *_):
        self.relay.close()
        self._server.kill()
        self._server.wait()
