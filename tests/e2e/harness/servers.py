"""Real servers on loopback, started in a Lab and ended with it."""
import os
from dataclasses import dataclass
from pathlib import Path
from signal import SIGINT

from .needs import need, skip
from .paths import PROGRAMS
from .process import Process, free_port, wait_for


@dataclass
class Server:
    process: Process
    port: int


def start_redis(lab):
    port = free_port()
    process = lab.start(need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                        ready="Ready to accept")
    return Server(process, port)


def postgres_tool(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return found[-1] if found else skip("PostgreSQL is not installed")


def start_postgres(lab):
    """It refuses to run as root, so `lab` is an ordinary user's. Its tools then need no options."""
    assert lab.user or os.geteuid() != 0
    port = free_port()
    lab.env.update(PGHOST="127.0.0.1", PGPORT=str(port), PGUSER="pmp", PGDATABASE="postgres",
                   PGDATA=str(lab.dir / "postgres"))
    lab.run(postgres_tool("initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U", "pmp")
    process = lab.start(postgres_tool("postgres"), "-h", "127.0.0.1", "-k", lab.dir, "-F",
                        ready=None)
    lab.on_close(lambda: process.stop(SIGINT))
    wait_for(lambda: lab.run(postgres_tool("pg_isready"), status=None).returncode == 0)
    return Server(process, port)


def start_mariadb(lab):
    """On a socket in the lab's folder. mariadb_client() is the command that connects."""
    options = ["--no-defaults", f"--datadir={lab.dir}/mariadb", "--innodb-log-file-size=8M",
               "--innodb-buffer-pool-size=32M"]
    if not lab.user and os.geteuid() == 0:
        options.append("--user=root")
    lab.run("mkdir", "mariadb")
    # Without accounts it needs no system tables, which take many seconds to create.
    process = lab.start(need("mariadbd"), *options, "--skip-grant-tables", "--skip-networking",
                        f"--socket={lab.dir}/mariadb.sock", ready=None)
    wait_for(lambda: lab.run(*mariadb_client(lab), "-e", "DO 1", status=None).returncode == 0)
    return Server(process, 0)


def mariadb_client(lab):
    return [need("mariadb"), "--no-defaults", "--unbuffered", f"--socket={lab.dir}/mariadb.sock"]


NGINX_CONFIG = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr notice;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; location / {{ {content}; }} }}
}}
"""


def start_nginx(lab, upstream=None):
    """Serves the lab's folder, or passes requests on to the port `upstream`."""
    port = free_port()
    content = f"proxy_pass http://127.0.0.1:{upstream}" if upstream else "root ."
    (lab.dir / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, content=content))
    (lab.dir / "index.html").write_text("pmp\n" * 1000)
    process = lab.start(need("nginx"), "-e", "stderr", "-p", lab.dir, "-c", "nginx.conf",
                        ready=None)
    wait_for(lambda: "start worker process " in process.errors())
    return Server(process, port)


def start_tomcat(lab, source=PROGRAMS / "java/servers/Site.java", *more_jars):
    jars = sorted(Path("/usr/share/java").glob("tomcat10-[a-hj-z]*[a-z].jar"))
    if not jars:
        skip("Tomcat is not installed")
    port = free_port()
    path = ":".join(map(str, [*jars, *more_jars]))
    return Server(lab.start(need("java"), "-Xmx96m", "-cp", path, source, port), port)


def start_prometheus(lab):
    """It scrapes only itself."""
    port = free_port()
    (lab.dir / "prometheus.yml").write_text(
        "scrape_configs: [{job_name: self, scrape_interval: 15s,"
        f" static_configs: [{{targets: ['127.0.0.1:{port}']}}]}}]")
    process = lab.start(need("prometheus"), "--config.file=prometheus.yml",
                        "--storage.tsdb.path=metrics", f"--web.listen-address=127.0.0.1:{port}",
                        ready=None)
    wait_for(lambda: "Server is ready" in process.errors())
    return Server(process, port)
