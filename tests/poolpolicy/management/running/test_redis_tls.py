"""With rediss://, the queue talks only to a Redis whose certificate is trusted and has the right name."""

import contextlib
import socket
import subprocess

import pytest
import redis
from kombu import Connection

from poolpolicy.management.stores import redis_address
from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for
from tests.poolpolicy.management.running.processes import running


def test_the_queue_verifies_the_certificate(tmp_path):
    def connect(url):
        with Connection(redis_address(url)) as connection:
            return connection.channel().client.ping()

    def is_listening():
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    port, key, certificate = reserve_port(), tmp_path / "key", tmp_path / "certificate"
    openssl = [require_program("openssl", "On Debian: apt-get install openssl"), "req", "-x509", "-nodes"]
    names = ["-subj", "/CN=queue", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*openssl, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    server = [require_program("redis-server", "On Debian: apt-get install redis-server"), "--bind", "127.0.0.1"]
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]

    with running(*server, "--port", "0", "--save", "", *tls, cwd=tmp_path):
        wait_for(is_listening, "Redis")
        trusting = f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}"

        assert connect(trusting)
        assert redis.Redis.from_url(redis_address(trusting)).ping()
        for url in (f"rediss://127.0.0.1:{port}", trusting.replace("127.0.0.1", "localhost")):
            with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
                connect(url)
