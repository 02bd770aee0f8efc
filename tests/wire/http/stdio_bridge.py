"""The barest stdio face on an HttpPeer: `stdio_bridge.py URL`."""

import os
import sys
import threading

from upcanary.model.servers import Target
from upcanary.wire.http.peer import HttpPeer


def feed(peer):
    for chunk in iter(lambda: os.read(0, 65536), b""):
        peer.write(chunk)
    peer.close_input()


if __name__ == "__main__":
    peer = HttpPeer(Target(url=sys.argv[1]))
    threading.Thread(target=feed, args=(peer,), daemon=True).start()
    for line in iter(peer.read, b""):
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
