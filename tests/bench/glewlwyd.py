"""Glewlwyd, a real OpenID Connect provider, on loopback and with its own sign-in pages."""

import contextlib
import json
import secrets
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import requests
from joserfc.jwk import RSAKey

from tests.bench.ports import reserve_port
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for

# The package's default answer makes its installation fail unless it may set up a database.
HOW_TO_GET_IT = (
    "On Debian: echo 'glewlwyd glewlwyd/config_type select No configuration' | debconf-set-selections; "
    "apt-get install glewlwyd dbconfig-no-thanks"
)
SHARED = Path("/usr/share/glewlwyd")
SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
MODULE_FOLDERS = {"user": "user", "client": "client", "user_auth_scheme": "scheme", "plugin": "plugin"}
MIME_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".json": "application/json"}
CLIENT_ID = "poolpolicy"


class Glewlwyd:
    def __init__(self):
        program, port = require_program("glewlwyd", HOW_TO_GET_IT), reserve_port()
        self.url = f"http://127.0.0.1:{port}"
        self.issuer = f"{self.url}/api/oidc"
        self.client_secret, self.password = secrets.token_hex(), secrets.token_hex()
        self.folder = Path(tempfile.mkdtemp(prefix="glewlwyd-"))
        self._admin = requests.Session()
        self._write_files(port)
        self.process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", program, "-c", self.folder / "config"])
        try:
            wait_for(self._is_ready, "Glewlwyd", seconds=20)
            self._set_up()
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self._admin.close()
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def allow_return_to(self, address):
        client = {"confidential": True, "client_secret": self.client_secret, "redirect_uri": [address]}
        client |= {"authorization_type": ["code"], "token_endpoint_auth_method": ["client_secret_basic"]}
        self._call("PUT", f"client/{CLIENT_ID}", client | {"name": "PoolPolicy", "scope": []})

    def add_person(self, name, groups):
        self._call("POST", "user/", {"username": name, "password": self.password})
        self.set_groups(name, groups)
        # With consent given beforehand, a first sign-in shows the same pages as a later one.
        with requests.Session() as person:
            self._call("POST", "auth/", {"username": name, "password": self.password}, person)
            self._call("PUT", f"auth/grant/{CLIENT_ID}", {"scope": "openid"}, person)

    def set_groups(self, name, groups):
        self._call("PUT", f"user/{name}", {"scope": ["openid", "g_profile"], "groups": groups})

    def sign_in(self, page, name):
        """Go through the provider's pages, in a browser that it does not know yet."""
        page.get_by_placeholder("Your username").fill(name)
        page.get_by_placeholder("Your password").fill(self.password)
        page.get_by_role("button", name="OK").click()
        page.get_by_role("heading", name=f"Hello {name}").wait_for()
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(lambda url: not url.startswith(f"{self.url}/"))
        # Its pages ask for a missing translation, and for a profile before anyone has signed in.
        page.errors[:] = [error for error in page.errors if f"({self.url}/" not in error]

    def _write_files(self, port):
        with contextlib.closing(sqlite3.connect(self.folder / "database")) as database:
            database.executescript(f"PRAGMA synchronous = OFF; {SCHEMA.read_text()}")
        # Debian's config.json among the pages is a link to a folder, so a copy of them gets the real file.
        pages = shutil.copytree(SHARED / "webapp", self.folder / "pages", ignore=shutil.ignore_patterns("config.json"))
        shutil.copy(SHARED / "templates/config.json", pages)
        settings = {
            "port": port,
            "bind_address": "127.0.0.1",
            "external_url": self.url,
            "api_prefix": "api",
            "login_url": "login.html",
            "static_files_path": f"{pages}/",
            "log_mode": "console",
            "log_level": "ERROR",
            "cookie_secure": 0,
            "admin_scope": "g_admin",
            "profile_scope": "g_profile",
            "hash_algorithm": "SHA512",
            **{f"{kind}_module_path": f"/usr/lib/glewlwyd/{folder}" for kind, folder in MODULE_FOLDERS.items()},
        }
        types = ", ".join(f'{{ extension = "{ending}"; mime_type = "{kind}" }}' for ending, kind in MIME_TYPES.items())
        (self.folder / "config").write_text(
            "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
            + f'database = {{ type = "sqlite3"; path = "{self.folder}/database" }}\n'
            + f"static_files_mime_types = ({types})\n"
        )

    def _set_up(self):
        # The package's schema makes this account, with the password that its manual gives.
        self._call("POST", "auth/", {"username": "admin", "password": "password"})
        people = self._call("GET", "mod/user/database").json()
        people["parameters"]["data-format"]["groups"] = {"multiple": True, "read": True, "write": True}
        self._call("PUT", "mod/user/database", people)
        self._call("PUT", "mod/user/database/reset")
        key = RSAKey.generate_key(2048, {"kid": "only", "alg": "RS256"})
        parameters = {
            "iss": self.issuer,
            "jwks-private": json.dumps({"keys": [key.as_dict(private=True)]}),
            "auth-type-code-enabled": True,
            # Without this, its userinfo endpoint takes every token for expired.
            "access-token-duration": 3600,
            "pkce-allowed": True,
            "pkce-required": True,
            "claims": [
                {"name": claim, "user-property": source, "type": "string", "mandatory": True}
                for claim, source in (("preferred_username", "username"), ("groups", "groups"))
            ],
        }
        self._call("POST", "mod/plugin/", {"module": "oidc", "name": "oidc", "parameters": parameters})
        self._call("POST", "client/", {"client_id": CLIENT_ID})

    def _call(self, method, path, data=None, caller=None):
        response = (caller or self._admin).request(method, f"{self.url}/api/{path}", json=data, timeout=60)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response

    def _is_ready(self):
        assert self.process.poll() is None, "Glewlwyd exited."
        with contextlib.suppress(requests.ConnectionError):
            return self._admin.get(f"{self.url}/config", timeout=10).ok
