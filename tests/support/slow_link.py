"""A ProxyCommand that delays and throttles a connection to loopback, and that can fall silent or be cut.

It takes the port and a folder. There, `link.json` has the round trip and the bits a second, the files `silent` and
`cut` do what they say while they exist, and `bytes` grows by one for each byte that passes.
"""

import json
import os
import queue
import socket
import sys
import threading
import time
from pathlib import Path

port, folder = int(sys.argv[1]), Path(sys.argv[2])
round_trip, bits_a_second = json.loads((folder / "link.json").read_text())
if (folder / "cut").exists() or (folder / "silent").exists():
    sys.exit("the network is down")
connection = socket.create_connection(("127.0.0.1", port))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
counter = os.open(folder / "bytes", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def take(read, under_way):
    free_at = 0
    try:
        while data := read(8192):
            free_at = max(free_at, time.monotonic()) + 8 * len(data) / bits_a_second
            under_way.put((free_at + round_trip / 2, data))
    finally:
        under_way.put((free_at + round_trip / 2, b""))


def deliver(write, under_way):
    try:
        while True:
            due, data = under_way.get()
            time.sleep(max(due - time.monotonic(), 0))
            while (folder / "silent").exists():
                time.sleep(0.02)
            if not data:
                break
            write(data)
            os.write(counter, bytes(len(data)))
    finally:
        os._exit(0)


def write_out(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


for read, write in ((lambda size: os.read(0, size), connection.sendall), (connection.recv, write_out)):
    under_way = queue.SimpleQueue()
    threading.Thread(target=take, args=(read, under_way), daemon=True).start()
    threading.Thread(target=deliver, args=(write, under_way), daemon=True).start()
while not (folder / "cut").exists():
    time.sleep(0.02)
os._exit(1)
