"""nginx and Apache on loopback, in front of a server."""

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for

APACHE_MODULES = ("mpm_event", "authz_core", "filter", "deflate", "proxy", "proxy_http")


def nginx(upstream, directives, *, tls=False):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return _running(
        [require_program("nginx", "On Debian: apt-get install nginx-light", "/usr/sbin"), "-e", "stderr", "-c"],
        lambda folder, port: (
            f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; "
            + "".join(f"{kind}_temp_path {folder}/{kind}; " for kind in kinds)
            + (
                "server "
                f"{{ listen 127.0.0.1:{port}{' ssl' * tls}; {directives}\n location / {{ proxy_pass {upstream}; }} }} "
                f"}}"
            )
        ),
        tls,
    )


def compressing_apache(upstream):
    return _running(
        [require_program("apache2", "On Debian: apt-get install apache2-bin", "/usr/sbin"), "-DFOREGROUND", "-f"],
        lambda folder, port: (
            "".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n" for name in APACHE_MODULES)
            + f"ServerName localhost\nListen 127.0.0.1:{port}\nPidFile {folder}/pid\nErrorLog {folder}/log\n"
            f"DefaultRuntimeDir {folder}\nUser nobody\nSetOutputFilter DEFLATE\nProxyPass / {upstream}/\n"
        ),
    )


@contextlib.contextmanager
def git_over_https(folder, certificate, key):
    """git's own HTTP backend, behind nginx."""

    class Backend(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
            request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
            reply = subprocess.check_output(
                ["git", "http-backend"],
                input=self.rfile.read(int(self.headers.get("Content-Length", 0))),
                env=request | {"GIT_PROJECT_ROOT": folder, "PATH": os.defpath},
            )
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Backend) as backend:
        threading.Thread(target=backend.serve_forever, args=[0.01]).start()
        files = f"ssl_certificate {certificate}; ssl_certificate_key {key};"
        try:
            with nginx(f"http://127.0.0.1:{backend.server_port}", files, tls=True) as url:
                yield url
        finally:
            backend.shutdown()


@contextlib.contextmanager
def _running(command, config, tls=False):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        port, file = reserve_port(), Path(folder, "config")
        file.write_text(config(folder, port))
        with subprocess.Popen(["setpriv", "--pdeathsig=TERM", *command, file], start_new_session=True) as process:
            try:
                wait_for(listens, command[0], seconds=20)
                yield f"http{'s' * tls}://127.0.0.1:{port}"
            finally:
                process.terminate()
