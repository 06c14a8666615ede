"""stranger.py ATTACK ADDRESS: attacks a worker from a test's own network namespace."""

import itertools
import signal
import socket
import struct
import sys
import time

DATA, ACK, CLOSE, RESET, HELLO, CHALLENGE, WELCOME = 1, 2, 3, 4, 16, 17, 18
MESSAGE, TAGGED, PULL, FRAGMENT = 1, 2, 12, 13
# What `tern-perf serve` always has a receive for.
REQUEST_TAG = 0x9e2f0001
HEADER = struct.Struct("<BBBBHHQIIII")
GREETING = struct.Struct("<BBBBIQQHHHH")
OWN_ID = 1


def crc32c(data):
    crc = 0xffffffff
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82f63b78 * (crc & 1)
    return crc ^ 0xffffffff


def frame(kind, body=b"", connection=0, sequence=0, ack=0, echo=0):
    start = HEADER.pack(1, kind, 0, 0, HEADER.size + len(body) + 4, 0, connection, sequence,
                        ack % 2**32, 1 + sequence, echo)
    return start + body + struct.pack("<I", crc32c(start + body))


def hello(cookie=0):
    return frame(HELLO, GREETING.pack(1, 1, 0, 0, 0, OWN_ID, cookie, 1472, 64, 64, 0))


def flood(worker):
    """Hellos from 60,000 addresses of the worker's /16 that nobody has, until it is ended."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    payload = hello()
    target = socket.inet_aton(worker[0])
    datagram = struct.pack("!HHHH", 5000, worker[1], 8 + len(payload), 0) + payload
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as raw:
        for count in itertools.count():
            source = target[:2] + struct.pack("!H", 1000 + count % 60_000)
            header = struct.pack("!BBHIBBH", 0x45, 0, 0, 0, 64, socket.IPPROTO_UDP, 0)
            raw.sendto(header + source + target + datagram, (worker[0], 0))
            if count % 32 == 0:
                time.sleep(0.001)
            if count % 10_000 == 0:
                print(f"sent {count}", file=sys.stderr, flush=True)


def record(kind, word, body, flags=0):
    return struct.pack("<BBHI", kind, flags, 8 + len(body), word) + body


class Liar:
    """Connects properly, and then breaks a rule."""

    def __init__(self, worker):
        self.udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.udp.settimeout(60)
        self.udp.connect(worker)
        self.udp.send(hello())
        self.udp.send(hello(GREETING.unpack_from(self.wait(CHALLENGE)[1])[6]))
        header, welcome = self.wait(WELCOME)
        self.label, self.ack, self.echo = GREETING.unpack_from(welcome)[5], header[7], header[9]
        self.sequence = itertools.count()

    def wait(self, kind):
        while (answer := self.udp.recv(9000))[1] != kind:
            pass
        return HEADER.unpack_from(answer), answer[HEADER.size:-4]

    def send(self, kind, body=b""):
        sequence = next(self.sequence) if kind == DATA else 0
        self.udp.send(frame(kind, body, self.label, sequence, self.ack, self.echo))

    def send_fragments(self, *pieces):
        self.send(DATA, record(TAGGED, 0, struct.pack("<4Q", REQUEST_TAG, 0, 1, 16), flags=1))
        while (records := self.wait(DATA)[1])[0] != PULL:
            pass
        for offset, size in pieces:
            body = records[16:24] + struct.pack("<Q", offset) + bytes(size)
            self.send(DATA, record(FRAGMENT, 0, body))

    def false_ack(self):
        self.udp.send(frame(CLOSE, b"\0", self.label ^ 1 << 50, 0, self.ack, self.echo))
        assert self.wait(RESET)[0][6] != self.label
        self.ack += 1000
        self.send(ACK)

    def overlap(self):
        self.send_fragments((0, 8), (4, 8))

    def overlong(self):
        self.send_fragments((9, 8))

    def no_credit(self):
        for order in range(100):
            self.send(DATA, record(MESSAGE, order, bytes(1400)))


if __name__ == "__main__":
    host, port = sys.argv[2].split(":")
    if sys.argv[1] == "flood":
        flood((host, int(port)))
    liar = Liar((host, int(port)))
    getattr(liar, sys.argv[1])()
    print("closed with reason", liar.wait(CLOSE)[1][0])
