"""Real ssh servers on loopback, each standing for a machine that cannot see our disk."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import psutil

from support.needs import need
from support.workspace import BIN, wait_until


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Machines:
    """`ssh NAME` reaches each of them, with the variables in `env`. `ssh down` reaches nothing.

    Each has the home `homes/NAME`. To its sessions, `hidden` and the other homes are empty.
    """

    def __init__(self, folder, names, hidden):
        self._sshd = need(
            shutil.which("sshd", path=f"{os.defpath}:/usr/sbin"), "openssh-server is not installed"
        )
        ssh = need(shutil.which("ssh"), "openssh-client is not installed")
        self._unshare = ["unshare", "--mount", *["--map-root-user"] * bool(os.getuid())]
        can_hide = subprocess.run([*self._unshare, "true"], capture_output=True).returncode == 0
        need(can_hide, "mount namespaces are not allowed here")
        self._folder, self._servers = folder, {}
        self.homes = {name: folder / "homes" / name for name in names}
        for each in (folder / "bin", *self.homes.values()):
            each.mkdir(parents=True)
        for key in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        (folder / "known").write_text(f"test {(folder / 'host.pub').read_text()}")
        self._closed = socket.socket()  # ours, and never listening
        self._closed.bind(("127.0.0.1", 0))
        ports = {name: _free_port() for name in names}
        (folder / "config").write_text(
            "".join(f"Host {name}\n Port {port}\n" for name, port in ports.items())
            + f"Host *\n Port {self._closed.getsockname()[1]}\n HostName 127.0.0.1\n"
            f" User {getpass.getuser()}\n IdentityFile {folder}/user\n IdentitiesOnly yes\n"
            f" IdentityAgent none\n HostKeyAlias test\n UserKnownHostsFile {folder}/known\n"
            " GlobalKnownHostsFile /dev/null\n"
        )
        _script(folder / "bin/ssh", f'exec {ssh} -F {folder}/config "$@"')
        self.env = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}
        for name, port in ports.items():
            others = [home for other, home in self.homes.items() if other != name]
            self._start(name, port, [hidden, *others])

    def _start(self, name, port, hidden):
        folder, home = self._folder, self.homes[name]
        mounts = "".join(f"mount -t tmpfs none {shlex.quote(str(each))} && " for each in hidden)
        inside = shlex.quote(f'{mounts}cd && exec sh -c "$SSH_ORIGINAL_COMMAND"')
        _script(folder / f"{name}.login", f"exec {' '.join(self._unshare)} sh -c {inside}")
        (folder / f"{name}.conf").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"
            f"DisableForwarding yes\nSetEnv HOME={home} PATH={BIN}:/usr/bin:/bin\n"
            f"ForceCommand {folder}/{name}.login\n"
        )
        command = [self._sshd, "-D", "-f", f"{folder}/{name}.conf", "-E", f"{folder}/{name}.log"]
        if os.getuid() == 0:  # root's sshd needs /run/sshd, so it gets a /run of its own
            own_run = 'mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"'
            command = [*self._unshare, "sh", "-c", own_run, "sh", *command]
        server = self._servers[name] = subprocess.Popen(command)
        wait_until(lambda: server.poll() is not None or _is_listening(port))
        assert server.poll() is None, (folder / f"{name}.log").read_text()

    def processes(self, name):
        """All that runs in the host's sessions."""
        return psutil.Process(self._servers[name].pid).children(recursive=True)

    def stop(self):
        self._closed.close()
        for server in self._servers.values():
            server.terminate()
            server.wait()


def _script(path: Path, line):
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
