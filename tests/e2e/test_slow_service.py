"""The usual ways in which a web service gets slow, seen with default options."""
import contextlib
import re
import signal
import socket
from pathlib import Path
from statistics import mean

import pytest
from pytest import approx

from harness import Lab, need_perf, ordinary_user, skip, wait_for
from harness.servers import start_nginx, start_postgres, start_tomcat
from harness.shop import SOURCE, get, line_of, load, start_shop
from harness.stuck import ask_until, assert_stays_silent

pytestmark = pytest.mark.large
SECONDS = 4


@pytest.fixture(scope="module", params=["python", "go"])
def shop(request):
    with Lab(ordinary_user()) as lab:
        shop = start_shop(lab, in_go=request.param == "go")
        shop.is_go = request.param == "go"
        yield shop


def site(shop, function, comment, peer):
    source = SOURCE.with_suffix(".go") if shop.is_go else SOURCE
    return (f"{'main.' if shop.is_go else ''}{function} {source.name}:{line_of(comment, source)}"
            f" -> {peer}")


def recorded_seconds(lab):
    return sum(s for s, in lab.sql("SELECT (alive_us - start_us) / 1e6 FROM run"))


@contextlib.contextmanager
def recording(shop, path, *others, fault=None, agrees=True, error=0.1, **options):
    """In a new database, under load and during the `fault`, whose value it gives. The handlers have
    to be as busy as the access log says."""
    lab, before = shop.lab, shop.handler_seconds()
    for file in lab.dir.glob("pmp.db*"):
        file.unlink()
    with contextlib.ExitStack() as load, fault or contextlib.nullcontext() as value:
        lives = load.enter_context(shop.load(path, **options))
        pmpd = lab.watch(shop.gunicorn.pid, *others)
        try:
            yield value
            wait_for(lambda: recorded_seconds(lab) >= SECONDS)
        finally:
            assert pmpd.stop() == 0
    if agrees:
        wait_for(lambda: shop.handler_seconds() > before)
        shop.get("/item")  # By now the last handlers have written their lines.
        top = lab.json("top", shop.gunicorn.pid, "--focus", "^handle_request$|ServeHTTP")
        # pmpd takes up processes one by one, and the clients stop one by one.
        [(watched,)] = lab.sql(
            "SELECT sum(coalesce(end_us, alive_us) - watch.start_us) / 1e6 FROM watch"
            " JOIN run ON run.id = run JOIN process ON process.id = process"
            " WHERE process.pid = ?",
            shop.gunicorn.pid)
        assert top["seconds"] / watched == approx(
            (shop.handler_seconds() - before) / mean(lives), rel=error)


@contextlib.contextmanager
def stopped(process):
    process.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.signal(signal.SIGCONT)


def first_screen(shop, *args):
    return "\n".join(shop.lab.pmp(*args, env={"COLUMNS": 160}).stdout.splitlines()[:24])


def test_a_slow_query_is_named_by_its_line_and_its_server(shop):
    with recording(shop, "/report/0.8", clients=2):
        pass
    slow = site(shop, "report", "the slow query", "postgres")
    assert slow in first_screen(shop, "top")
    assert re.search(f"RRR.*{slow}", first_screen(shop, "timeline"))
    assert f"postgres 127.0.0.1:{shop.postgres.port}" in first_screen(shop, "top", "--by", "peer")


def test_a_row_lock_is_followed_to_the_session_that_holds_it(shop):
    locked = site(shop, "buy", "the locked row", "postgres")

    def is_explained(answer):
        causes = [f["cause_pid"] for f in answer["findings"] if f["process"] == "postgres"]
        return causes == [holder] * 2 and locked in [f["site"] for f in answer["findings"]]
    with recording(shop, "/buy", shop.postgres.process.pid, fault=shop.row_lock(),
                   clients=2) as holder:
        answer = ask_until(shop.lab, is_explained)
        metrics = shop.lab.pmp("stuck", "--threshold", 2, "--format", "prometheus", status=None)
    assert f"almost certainly held by postgres {holder}" in str(answer)
    assert f'site="{locked}",peer="127.0.0.1:{shop.postgres.port}"' in metrics.stdout
    assert locked in first_screen(shop, "top", shop.gunicorn.pid)


def test_an_exhausted_pool_says_who_waits_for_it(shop):
    address = f"127.0.0.1:{shop.port}"
    with recording(shop, "/report/0.1", clients=8):
        if not shop.is_go:
            ask_until(shop.lab, lambda answer: [p["address"] for p in answer["pools"]] == [address])
    screen = first_screen(shop, "top")
    assert site(shop, "report", "the slow query", "postgres") in screen
    if shop.is_go:  # It accepts them all, and they wait for a connection to the database.
        assert re.search(r"chan receive in main.report shop.go:\d+", screen)
    else:
        assert re.search(f"all 2 workers busy, [3-6] connections queued on {address}", screen)


def test_a_stalled_redis_is_named_and_nginx_is_not_ok(shop):
    nginx = shop.nginx.process
    with recording(shop, "/cart", nginx.pid, fault=stopped(shop.redis.process), clients=2):
        answer = ask_until(shop.lab, lambda answer: answer["status"] == 1, nginx.pid)
    assert f"127.0.0.1:{shop.port}" in {finding["peer"] for finding in answer["findings"]}
    assert site(shop, "cart", "the cache", "redis-server") in first_screen(
        shop, "top", shop.gunicorn.pid)


def test_a_release_that_adds_a_query_for_each_row_shows_in_the_difference(shop):
    lab, added = shop.lab, site(shop, "orders", "a query for each row", "postgres")

    def is_shown():
        return re.search(rf"^ *\+.* 0\.0% .* {added}",
                         first_screen(shop, "diff", "before.db", lab.db), re.MULTILINE)
    with recording(shop, "/orders", agrees=False, pause=0.05):
        pass
    lab.pmp("export", "-o", "before.db")
    shop.release()
    # Much of Go's time here is in the kernel, where it has no stack without privilege.
    with recording(shop, "/orders", agrees=not shop.is_go, clients=4):
        wait_for(lambda: recorded_seconds(lab) and is_shown())


def test_healthy_load_is_quiet(shop):
    servers = shop.nginx, shop.postgres, shop.redis
    with recording(shop, "/item", *[server.process.pid for server in servers], agrees=False,
                   pause=0.2):
        assert_stays_silent(shop.lab)
    top = shop.lab.json("top")
    assert top["pool"] is None
    assert top["activity_seconds"]["reply"] < recorded_seconds(shop.lab) / 2


def test_a_cpu_quota_is_named_beside_the_handler(quota, shop):
    pids = shop.lab.run("pgrep", "--session", shop.gunicorn.pid).stdout.split()
    try:
        for pid in pids:
            (quota / "cgroup.procs").write_text(pid)
        # Each throttled period is 2% of the recording, and a few fall between requests.
        # There are more goroutines than threads to run them, so half are preempted. Those are read
        # only eight times, but to leave them out would be twice this error.
        options = {"clients": 4, "error": 0.25} if shop.is_go else {"error": 0.15}
        with recording(shop, "/render/2000000", **options):
            pass
    finally:
        for pid in pids:
            (quota.parent.parent / "cgroup.procs").write_text(pid)
    screen = first_screen(shop, "top")
    # The loop has two lines, and the summary names one only if that has most of the time.
    assert "mostly throttled" in screen and re.search(r"in (main\.)?render", screen)
    assert re.search(r"render shop\.\w+:\d+ \(throttled\)",
                     first_screen(shop, "top", "--by", "site"))


def test_a_slow_query_through_jdbc_is_named_and_an_idle_tomcat_is_idle(user_lab):
    lab, source = user_lab, SOURCE.with_name("Shop.java")
    driver = Path("/usr/share/java/postgresql.jar")
    if not driver.exists():
        skip("libpostgresql-jdbc-java is not installed")
    start_postgres(lab)
    tomcat = start_tomcat(lab, source, driver)
    assert get(tomcat.port, "/report/0") == 200

    def handler_seconds():
        return sum(map(int, (lab.dir / "access.log").read_text().split()[1:])) / 1e6
    with lab.watch(tomcat.process.pid):
        wait_for(lambda: recorded_seconds(lab) >= 1)
        assert lab.json("top")["activity_seconds"]["reply"] == 0
        with load(tomcat.port, "/report/2", clients=2):
            wait_for(lambda: handler_seconds() > 0)
    top = lab.json("top", "--focus", "HttpServlet.service")
    line = line_of("the slow query", source)
    assert top["waits"][0]["site"] == f"Shop.report Shop.java:{line} -> postgres"
    assert top["seconds"] == approx(handler_seconds(), rel=0.1)


def test_nginx_is_not_ok_while_its_upstream_refuses_connections(lab):
    need_perf(lab)
    with socket.socket() as upstream:
        upstream.bind(("127.0.0.1", 0))
        port = upstream.getsockname()[1]
        nginx = start_nginx(lab, upstream=port)
        with lab.watch(nginx.process.pid), load(nginx.port, "/", pause=0.05):
            answer = ask_until(lab, lambda answer: answer["status"] == 1)
            assert f"connect(127.0.0.1:{port}) has failed with ECONNREFUSED" in str(answer)
            upstream.close()
            lab.start("/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", port, ready=None)
            ask_until(lab, lambda answer: answer["status"] == 0)
