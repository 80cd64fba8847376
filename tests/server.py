"""The real app in a process of its own, as a host starts it."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx

from uvestudy.settings import Settings
from uvestudy.store.database import open_store
from uvestudy.study import staff


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Server:
    def __init__(self, home, environment=None):
        self.home = Path(home)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {"UVESTUDY_MODEL": "none", "UVESTUDY_HOME": str(home), **(environment or {})}
        self.process = None
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def start(self):
        """Start it, or start it again on the same port, and wait until it is up."""
        started = self.log.count("is running at")
        self.process = subprocess.Popen(
            [sys.executable, "-m", "uvestudy", "serve", "--port", str(self.port)],
            env=os.environ | self.environment,
            cwd=Path(__file__).parents[1],
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        while self.process.poll() is None:
            if self.log.count("is running at") > started:
                return self
            time.sleep(0.05)
        raise AssertionError(f"The server ended:\n{self.log}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(20)
            except subprocess.TimeoutExpired:
                self.kill()

    def link(self, role, name=None, study_id=None):
        """The sign-in link of a new member of staff."""
        with closing(open_store(Settings.from_environment(self.environment))) as store:
            name = name or f"Scripted {role} {len(staff.list_staff(store, role)) + 1}"
            return self.url + staff.sign_in_path(staff.invite(store, name, role, study_id)[1])

    def client(self, role=None, name=None):
        """An HTTP client, signed in if a role is given."""
        client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        if role:
            assert client.get(self.link(role, name)).status_code == 303
        return client
