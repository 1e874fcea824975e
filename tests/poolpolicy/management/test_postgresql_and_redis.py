"""The server on real PostgreSQL and Redis."""

import psycopg
import redis

from tests.bench.waiting import wait_for


def test_the_server_polls_and_delivers_through_postgresql_and_redis(
    database_url, redis_url, pool, make_server, tmp_path
):
    server = make_server("--collector", pool.address, env={"DATABASE_URL": database_url, "REDIS_URL": redis_url})
    api = server.api()

    site = api.post("sites/", name="Titan")
    api.post("targets/", site=site["id"], kind="folder", path=str(tmp_path))
    api.post(f"sites/{site['id']}/publish/", reason="First")

    wait_for((tmp_path / "zz-poolpolicy.conf").exists, "the delivery")
    with psycopg.connect(database_url, autocommit=True) as database:
        wait_for(lambda: database.execute("SELECT 1 FROM pool_snapshot").fetchone(), "a poll")
    assert api.get("audit/?search=first")["results"][0]["action"] == "publish"
    assert redis.Redis.from_url(redis_url).info("commandstats")["cmdstat_lpush"]["calls"] > 0
    assert not {"db.sqlite3", "queue"} & {path.name for path in server.home.iterdir()}
