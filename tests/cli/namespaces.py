"""Network namespaces that last as long as a test."""

import ctypes
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BINARY, PATIENCE_S

CLONE_NEWNET = 0x40000000


class Namespace:
    def __init__(self):
        if os.geteuid() != 0 or not shutil.which("ip"):
            pytest.skip("needs root and iproute2")
        command = ["unshare", "--net", "sh", "-ec", "echo ready; exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._holder.stdout.readline() != b"ready\n":
            pytest.skip("cannot make a network namespace")
        self.pid = self._holder.pid
        self._path = f"/proc/{self.pid}/ns/net"
        self._enter = ["nsenter", f"--net={self._path}"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate(timeout=PATIENCE_S)

    def run(self, script):
        command = [*self._enter, "sh", "-ec", script]
        return subprocess.check_output(command, text=True, timeout=PATIENCE_S)

    def call(self, action):
        """Only a thread moves in for it. Its sockets and processes stay where they were made."""

        def inside():
            with open(self._path) as handle:
                assert ctypes.CDLL(None).setns(handle.fileno(), CLONE_NEWNET) == 0
            return action()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def udp_socket(self, address):
        made = self.call(lambda: socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        made.bind((address, 0))
        return made

    def adopt(self, fanwire):
        """Its later commands run in here."""
        # DPDK 22.11's af_xdp driver keeps this after its device is closed and removed.
        known_leak = fanwire.file(b"leak:xsk_umem__create\n")
        sanitizer = f"LSAN_OPTIONS=suppressions={known_leak}:print_suppressions=0"
        fanwire.launcher = [*self._enter, "env", sanitizer, BINARY]
        return fanwire

    def serve(self, fanwire, *arguments):
        engine = self.adopt(fanwire).start("serve", *arguments)
        fanwire.launcher = [BINARY]
        engine.wait_for_err("serving")
        return engine
