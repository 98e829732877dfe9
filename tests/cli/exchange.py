"""An exchange's recovery services, written apart from fanwire's own."""

import contextlib
import select
import socket
import struct
import threading

from harness import PATIENCE_S
from wire import SESSION, block, mold_packet


class RequestServer:
    """Answers MoldUDP64 requests on `listener`, from a list that starts with message 1."""

    def __init__(self, listener, messages, ignored=0):
        self.address = "%s:%d" % listener.getsockname()
        self.requests = []
        self._listener, self._messages, self._ignored = listener, messages, ignored
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(PATIENCE_S)
        self._listener.close()

    def answer_next(self, wait_s=0):
        """Returns whether there was a request. Within `with`, a thread does this."""
        if not select.select([self._listener], [], [], wait_s)[0]:
            return False
        request, client = self._listener.recvfrom(100)
        session, first, count = struct.unpack(">10sQH", request)
        self.requests.append((first, count))
        wanted = self._messages[first - 1:first - 1 + min(count, 30)]
        if session == SESSION and wanted and len(self.requests) > self._ignored:
            self._listener.sendto(mold_packet(first, wanted), client)
        return True

    def _serve(self):
        while not self._stop.is_set():
            self.answer_next(0.02)


class SoupServer:
    """A SoupBinTCP server on loopback, which the test drives step by step."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(PATIENCE_S)
        self.port = self._listener.getsockname()[1]
        self._client = None

    def await_login(self):
        """The username, password, session and number that the next client sends."""
        self._client, _ = self._listener.accept()
        self._client.settimeout(PATIENCE_S)
        with self._client.makefile("rb", buffering=0) as incoming:
            login = b"".join(incoming.read(1) for _ in range(49))
        length, kind, *texts, number = struct.unpack(">Hc6s10s10s20s", login)
        assert (length, kind) == (47, b"L")
        return (*(text.strip() for text in texts), int(number))

    def accept(self, number):
        self.send(block(b"A" + SESSION.strip().rjust(10) + b"%20d" % number))

    def send(self, data):
        self._client.sendall(data)

    def hang_up(self):
        """Waits for the client to leave too, since closing on unread bytes would reset."""
        with self._client, contextlib.suppress(ConnectionResetError):
            self._client.shutdown(socket.SHUT_WR)
            for _ in range(PATIENCE_S):
                if not self._client.recv(4096):
                    return

    def close(self):
        self._listener.close()
        if self._client:
            self._client.close()
