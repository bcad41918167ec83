"""ClickHouse on loopback, as the shards of a cluster called `two` and the replicas of `twins`."""
import urllib.request

from .needs import need
from .process import free_port, wait_for

PASSWORD = "s3cret word"
CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><http_port>{http}</http_port><tcp_port>{native}</tcp_port>
<path>{folder}/</path><mark_cache_size>100000000</mark_cache_size>
<users_config>{folder}/config.xml</users_config>
<profiles><default/><readonly><readonly>1</readonly></readonly></profiles>
<quotas><default/></quotas>
<users><default>{user}<password/></default><pusher>{user}<password>{password}</password></pusher>
<reader>{reader}<password/></reader></users>
<remote_servers><two>{shards}</two>
<twins><shard><internal_replication>true</internal_replication>{replicas}</shard></twins>
</remote_servers>
</yandex>"""
USER = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"
REPLICA = "<replica><host>127.0.0.1</host><port>{}</port></replica>"
SHARD = f"<shard>{REPLICA}</shard>"


class Shard:
    def __init__(self, lab, native, all_native):
        http = free_port()
        self.lab, self.url = lab, f"http://127.0.0.1:{http}"
        self.folder = lab.dir / f"clickhouse{native}"
        self.folder.mkdir()
        (self.folder / "config.xml").write_text(CONFIG.format(
            http=http, native=native, folder=self.folder, user=USER, password=PASSWORD,
            reader=USER.replace("<profile>default", "<profile>readonly"),
            replicas="".join(map(REPLICA.format, all_native)),
            shards="".join(map(SHARD.format, all_native))))
        self.start()

    def start(self):
        self.process = self.lab.start(need("clickhouse-server"),
                                      f"--config-file={self.folder}/config.xml", ready=None)
        wait_for(self.answers)

    def answers(self):
        assert self.process.alive(), self.process.errors()
        try:
            return self.sql("SELECT 1")
        except OSError:
            return None

    def sql(self, query):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url, query.encode()) as answer:
            return answer.read().decode().strip()


def start_clickhouse(lab, count=2):
    need("clickhouse-server")
    ports = [free_port() for _ in range(count)]
    return [Shard(lab, port, ports) for port in ports]
