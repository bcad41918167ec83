"""A worker that is idle until its cue, and then has the same frames in every sample."""
import os
import resource
import select
import socket
import sys
import time

ACCEPTING = "accepting", "restless", "computing", "hoarding"


def work():
    """Half a second in one sleep, in very many or in none."""
    scenario, end = sys.argv[1], time.monotonic() + 0.5
    while time.monotonic() < end:
        if scenario != "computing":
            time.sleep(0.001 if scenario == "restless" else 0.5)


def handle(connection):
    connection.recv(1)
    work()
    connection.send(b"!")


def accept(listener):
    with listener.accept()[0] as connection:
        handle(connection)


def accepting(listener):
    """As gunicorn's does, it calls select() only when nobody is waiting."""
    listener.setblocking(False)
    while True:
        try:
            accept(listener)
        except BlockingIOError:
            select.select([listener], [], [], 0.02)


def next_client(listener):
    while True:
        try:
            return listener.accept()[0]
        except OSError:
            pass


def hoarding(listener):
    """It runs out of descriptors."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
    clients = []
    while True:
        if select.select([listener], [], [], 0.02)[0]:
            clients.append(next_client(listener))


def await_callback(connection):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        while True:
            try:
                return listener.accept()
            except BlockingIOError:
                time.sleep(0.1)


def await_job(connection):
    while connection.recv(1) and connection.send(b"?"):
        time.sleep(0.6)


def serve(listener, handler):
    connection = listener.accept()[0]
    while True:
        if select.select([connection], [], [], 0.02)[0]:
            handler(connection)


def be_the_client(scenario, address):
    connection = None if scenario in ACCEPTING else socket.create_connection(address)
    sys.stdin.readline()
    if connection:
        connection.send(b"?" * 1000)
        while connection.recv(1):
            pass
        return
    clients = [socket.create_connection(address) for _ in range(100)]
    for client in clients:
        client.send(b"?")
    clients[-1].recv(1)


def main(scenario):
    listener = socket.create_server(("127.0.0.1", 0), backlog=128)
    if os.fork() == 0:
        address = listener.getsockname()
        listener.close()
        be_the_client(scenario, address)
        return
    print("ready", flush=True)
    if scenario in ACCEPTING:
        (hoarding if scenario == "hoarding" else accepting)(listener)
    serve(listener, handle if scenario == "kept_alive" else globals()[scenario])


main(sys.argv[1])
