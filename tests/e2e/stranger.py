"""stranger.py flood|lie ADDRESS ...: attacks a worker from a test's own network namespace."""

import itertools
import json
import signal
import socket
import struct
import sys
import time

DATA, ACK, CLOSE, HELLO, WELCOME = 1, 2, 3, 16, 18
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


def frame(kind, body=b"", connection=0, ack=0, echo=0):
    start = HEADER.pack(1, kind, 0, 0, HEADER.size + len(body) + 4, 0, connection, 0, ack, 1, echo)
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


def lie(worker):
    """Connects and closes under a wrong id, then acks what was never sent. Prints the answers."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.settimeout(60)
        udp.connect(worker)

        def ask(question, kinds):
            udp.send(question)
            while (answer := udp.recv(9000))[1] not in kinds:
                pass
            return HEADER.unpack_from(answer), answer[HEADER.size:-4]

        _, challenge = ask(hello(), [HELLO + 1])
        header, welcome = ask(hello(GREETING.unpack_from(challenge)[6]), [WELCOME])
        label, first, counter = GREETING.unpack_from(welcome)[5], header[7], header[9]
        reset, _ = ask(frame(CLOSE, b"\0", label ^ 1 << 50, first, counter), [CLOSE + 1])
        _, reason = ask(frame(ACK, b"", label, (first + 1000) % 2**32, counter), [CLOSE])
        print(json.dumps({"reset_was_for_the_connection": reset[6] == label, "reason": reason[0]}))


if __name__ == "__main__":
    host, port = sys.argv[2].split(":")
    {"flood": flood, "lie": lie}[sys.argv[1]]((host, int(port)))
