"""Waits on sockets that no rule knows. `serve` is a server that answers each line after so many
seconds, or "never". The other scenarios are its clients, and are given its port."""
import asyncio
import selectors
import socket
import socketserver
import sys
import threading
import time


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        for line in self.rfile:
            if line == b"subscribe\n":  # That is confirmed, and then comes a job.
                self.wfile.write(b"ok\n")
                time.sleep(0.1)
                self.wfile.write(b"job\n")
            elif line != b"never\n":
                time.sleep(float(line))
                self.wfile.write(b"ok\n")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64


def serve():
    server = Server(("127.0.0.1", 0), Handler)
    print("ready", server.server_address[1], flush=True)
    server.serve_forever()


def connect():
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def ask_on_one_connection():
    connection = connect()
    while True:
        connection.send(b"0.01\n")
        connection.recv(9)  # one connection


def ask_on_new_connections():
    while True:
        with connect() as connection:
            connection.settimeout(60)
            connection.send(b"0.02\n")
            connection.recv(9)  # new connections


def subscribe():
    connection = connect()
    connection.send(b"0\n")
    while connection.recv(9):
        pass


def consume():
    connection = connect()
    connection.send(b"subscribe\n")
    connection.recv(3)
    while connection.recv(9):
        connection.send(b"never\n")  # An acknowledgement has no answer.


def send_logs():
    connection = connect()
    for _ in range(20):
        connection.send(b"never\n")
    connection.recv(9)


def threads():
    for job in ask_on_one_connection, ask_on_new_connections, subscribe, consume, send_logs:
        threading.Thread(target=job, name=job.__name__).start()


def event_loop():
    selector = selectors.EpollSelector()
    for request in [b"never\n"] * 3 + [b"0\n"] * 20:
        connection = connect()
        connection.send(request)
        selector.register(connection, selectors.EVENT_READ)
    print("ready", flush=True)
    while True:
        for key, _ in selector.select():
            key.fileobj.recv(9)


def long_poll():
    """A server with no client of its own yet."""
    listener, connection = socket.create_server(("127.0.0.1", 0)), connect()
    connection.send(b"never\n")
    selector = selectors.EpollSelector()
    selector.register(connection, selectors.EVENT_READ)
    selector.register(listener, selectors.EVENT_READ)
    print("ready", listener.getsockname()[1], flush=True)
    clients = []
    while selector.select():
        clients.append(listener.accept()[0])
        clients[-1].recv(9)


async def ask():
    reader, writer = await asyncio.open_connection(sock=connect())
    writer.write(b"never\n")
    await reader.readline()  # a task


def tasks():
    async def main():
        print("ready", flush=True)
        await asyncio.gather(ask(), ask())
    asyncio.run(main())


globals()[sys.argv[1]]()
print("ready", flush=True)
