"""The same as orders.c."""
import os
import socket
import sys
import threading
import time

delay_ms = int(sys.argv[1])


def obey() -> None:
    global delay_ms
    for line in sys.stdin:
        delay_ms = int(line)


def handle_order(server: socket.socket) -> None:
    server.send(b"?")
    server.recv(1)


listener = socket.create_server(("127.0.0.1", 0))
if not os.fork():
    threading.Thread(target=obey, daemon=True).start()
    client, _ = listener.accept()
    while client.recv(1):
        time.sleep(delay_ms / 1000)
        client.send(b"!")
    os._exit(0)
server = socket.create_connection(listener.getsockname())
print("ready", flush=True)
while True:
    handle_order(server)
    time.sleep(0.06)
