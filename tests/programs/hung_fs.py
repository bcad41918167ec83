"""hung_fs.py PROGRAM: runs it from a FUSE file system, which hangs after a line on stdin.

The mount is in a namespace of its own. Prints "pid N" once the program has started, or "refused".
"""
import ctypes
import os
import struct
import sys
import threading
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
CLONE_NEWNS, MS_REC_PRIVATE, ENOSYS, ROOT, FILE = 0x20000, 0x44000, 38, 1, 2
content = Path(sys.argv[1]).read_bytes()
hung = threading.Event()


def attributes(node):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("6Q10I", node, len(content), *[0] * 7, mode, 1, *[0] * 5)


def answer(opcode, node, body):
    if opcode == READ:
        _, offset, size = struct.unpack_from("QQI", body)
        return content[offset:offset + size]
    return {INIT: struct.pack("4I2HI40x", 7, 31, 0, 0, 0, 0, 4096),
            LOOKUP: struct.pack("4Q2I", FILE, *[0] * 5) + attributes(FILE),
            GETATTR: bytes(16) + attributes(node),
            OPEN: bytes(16), RELEASE: b"", FLUSH: b""}.get(opcode)


def serve(device):
    while not hung.is_set():
        request = os.read(device, 1 << 17)
        _, opcode, unique, node = struct.unpack_from("IIQQ", request)
        if opcode != FORGET:
            reply = answer(opcode, node, request[40:])
            head = struct.pack("IiQ", 16 + len(reply or b""), -ENOSYS * (reply is None), unique)
            os.write(device, head + (reply or b""))


libc = ctypes.CDLL(None)
os.mkdir("mount")
device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
if (libc.unshare(CLONE_NEWNS) or libc.mount(b"", b"/", None, MS_REC_PRIVATE, None)
        or libc.mount(b"hung", b"mount", b"fuse", 0, options)):
    print("refused", flush=True)
    sys.exit()
if (pid := os.fork()) == 0:
    os.execv("mount/program", ["program"])
threading.Thread(target=serve, args=[device], daemon=True).start()
print("pid", pid, flush=True)
sys.stdin.readline()
hung.set()
os.stat("mount")  # The server's last request.
print("hung", flush=True)
sys.stdin.readline()
