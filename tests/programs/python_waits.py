"""Python tasks and threads that wait for each other. Usage: python_waits.py SCENARIO [VARIANT]"""
import asyncio
import ctypes
import json
import signal
import socket
import sys
import threading
import time

kept = []
VARIANT = sys.argv[2] if len(sys.argv) > 2 else ""


def start(coroutine, name=None):
    kept.append(asyncio.get_running_loop().create_task(coroutine, name=name))
    return kept[-1]


def chain_of(awaited):
    """Innermost first, as the interpreter has it."""
    frames = []
    while awaited is not None:
        if type(awaited).__name__ == "async_generator_asend":
            awaited = feeds[0]
        frame = next(filter(None, (getattr(awaited, f"{kind}_frame", None)
                                   for kind in ("cr", "gi", "ag"))), None)
        if not frame:
            break
        frames.insert(0, [frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        awaited = next(filter(None, (getattr(awaited, name, None)
                                     for name in ("cr_await", "gi_yieldfrom", "ag_await"))), None)
    return frames


def print_tasks():
    tasks = asyncio.all_tasks() | getattr(asyncio.tasks, "_py_all_tasks", set)()
    print(json.dumps([chain_of(task.get_coro()) for task in tasks]), flush=True)


async def feed():
    yield await asyncio.Event().wait()


feeds = [feed()]


async def follow():
    async for _ in feeds[0]:
        pass


async def consume(queue):
    while True:
        await queue.get()


async def echo(reader, writer):
    while line := await reader.readline():
        if line != b"ignore\n":
            writer.write(line)


async def connect():
    server = await asyncio.start_server(echo, "127.0.0.1", 0)
    start(server.serve_forever())
    return await asyncio.open_connection(*server.sockets[0].getsockname())


async def ask(question):
    reader, writer = await connect()
    writer.write(question)
    while True:
        await reader.readline()  # ask


async def listen():
    await ask(b"hello\n")


async def call():
    reply = asyncio.get_running_loop().create_future()
    await reply  # call


async def take_both(first, second):
    async with first:
        await asyncio.sleep(0.01)
        async with second:  # take_both
            pass


async def join(others, index):
    await asyncio.gather(others[index])  # join


async def upload(pause):
    """Sends more than a test has time for, to a peer that takes a little after each pause."""
    ours, theirs = socket.socketpair()
    _, writer = await asyncio.open_connection(sock=ours)

    def take():
        while not time.sleep(pause):
            theirs.recv(1 << 16)
    threading.Thread(target=take, daemon=True).start()
    writer.write(bytes(1 << 26))
    await writer.drain()  # upload


async def hung():
    a, b = asyncio.Lock(), asyncio.Lock()
    start(take_both(a, b), "forward")
    start(take_both(b, a), "backward")
    pair = []
    pair += [start(join(pair, 1)), start(join(pair, 0))]
    start(call())
    start(upload(999))
    start(ask(b"ignore\n"))
    await idle()


async def in_thread():
    await asyncio.get_running_loop().run_in_executor(None, time.sleep, 999)


async def for_ever():
    await asyncio.Future()


async def idle():
    for _ in range(3):
        start(consume(asyncio.Queue()))
    for coroutine in follow(), listen(), in_thread(), for_ever():
        start(coroutine)
    start(asyncio.wait_for(asyncio.sleep(999), 999))
    await start(asyncio.sleep(0))


async def pass_through(lock):
    while True:
        async with lock:
            await asyncio.sleep(0.02)


async def keep_calling():
    loop = asyncio.get_running_loop()
    while True:
        reply = loop.create_future()
        loop.call_later(0.037, reply.set_result, None)
        await reply


async def busy():
    """The line at the semaphore takes longer than any threshold in the tests."""
    for lock, count in (asyncio.Lock(), 5), (asyncio.Semaphore(2), 1000):
        for _ in range(count):
            start(pass_through(lock))
    start(keep_calling())
    start(upload(0.1))
    await idle()


async def web():
    import aiohttp.web

    async def quick(request):
        await asyncio.sleep(0.01)
        return aiohttp.web.Response()

    async def talk(request):
        response = aiohttp.web.WebSocketResponse()
        await response.prepare(request)
        async for _ in response:
            pass

    async def never(request):
        await asyncio.sleep(999)

    async def fetch(path):
        while True:
            async with session.get(url + path) as response:  # fetch
                await response.read()

    async def arrive():
        while True:
            reader, writer = await asyncio.open_connection(*runner.addresses[0])
            writer.write(b"GET /quick HTTP/1.1\r\nHost: here\r\n\r\n")
            kept.append(writer)
            start((await session.ws_connect(url + "talk")).receive())
            await asyncio.sleep(0.1)

    app = aiohttp.web.Application()
    for handler in quick, talk, never:
        app.router.add_get("/" + handler.__name__, handler)
    runner = aiohttp.web.AppRunner(app)
    await runner.setup()
    await aiohttp.web.TCPSite(runner, "127.0.0.1", 0).start()
    url = "http://%s:%d/" % runner.addresses[0]
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
    for coroutine in arrive(), fetch("quick"), fetch("quick"), fetch("never"):
        start(coroutine)


async def main(scenario):
    loop = asyncio.get_running_loop()
    if VARIANT == "pure":
        loop.set_task_factory(lambda loop, coroutine, **options:
                              asyncio.tasks._PyTask(coroutine, loop=loop, **options))
        loop.create_future = lambda: asyncio.futures._PyFuture(loop=loop)
    await scenario()
    await asyncio.sleep(0.1)
    loop.add_signal_handler(signal.SIGUSR1, print_tasks)
    print("ready", flush=True)
    stop = loop.create_future()
    await stop


def cross(first, second, barrier):
    with first:
        barrier.wait()
        with second:  # cross
            pass


def cross_by_hand(first, second, barrier):
    first.acquire()
    barrier.wait()
    second.acquire()  # cross_by_hand


def want(lock):
    with lock:  # want
        pass


def leave(lock):
    with lock:
        pass
    time.sleep(999)


def keep(lock, thread):
    with lock:
        thread.start()
        thread.join()  # keep


def locks():
    def run(function, *args, name=None):
        threading.Thread(target=function, args=args, name=name, daemon=True).start()
    for function, kind in (cross, threading.Lock), (cross_by_hand, threading.RLock):
        a, b, barrier = kind(), kind(), threading.Barrier(2)
        run(function, a, b, barrier)
        run(function, b, a, barrier)
    lock = threading.Lock()
    run(keep, lock, threading.Thread(target=want, args=[lock], daemon=True))
    # Nothing says who has this one: not the thread that once had it, and not another waiter.
    unowned = threading.Lock()
    run(leave, unowned)
    time.sleep(0.1)
    unowned.acquire()
    for _ in range(2):
        run(want, unowned, name="unowned")
    print("ready", flush=True)
    time.sleep(999)


def gil():
    def beat():
        while True:
            time.sleep(0.01)
    threading.Thread(target=beat, daemon=True).start()
    print("ready", flush=True)
    ctypes.PyDLL(None).sleep(999)


scenario = globals()[sys.argv[1]]
if scenario in (locks, gil):
    scenario()
if VARIANT == "uvloop":
    __import__("uvloop").install()
asyncio.run(main(scenario))
