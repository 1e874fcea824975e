"""A small OpenID Connect provider on loopback, which signs in whomever the test names."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET, ACCESS_TOKEN = "poolpolicy", "client-s3cret", "access-s3cret"


def new_key():
    return ECKey.generate_key("P-256", {"kid": "only"})


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.published_key = self.signing_key = new_key()
        self.claims, self.userinfo, self.asked = {}, {}, {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/authorization":
            asked = provider.asked = dict(parse_qsl(url.query))
            self.reply({}, 302, Location=f"{asked['redirect_uri']}?{urlencode({'code': 'c', 'state': asked['state']})}")
        elif url.path == "/keys":
            self.reply({"keys": [provider.published_key.as_dict(private=False)]})
        elif url.path == "/userinfo":
            self.reply({"sub": provider.claims["sub"]} | provider.userinfo)
        else:
            endpoints = {
                f"{name}_endpoint": f"{provider.issuer}/{name}" for name in ("authorization", "token", "userinfo")
            }
            keys = {"jwks_uri": f"{provider.issuer}/keys", "id_token_signing_alg_values_supported": ["ES256"]}
            self.reply({"issuer": provider.issuer} | endpoints | keys)

    def do_POST(self):
        provider, now = self.server, int(time.time())
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode()
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if (challenge.rstrip("="), self.headers["Authorization"]) != (
            provider.asked["code_challenge"],
            f"Basic {basic}",
        ):
            return self.reply({"error": "invalid_client"}, 401)
        claims = {
            "iss": provider.issuer,
            "aud": CLIENT_ID,
            "iat": now,
            "exp": now + 60,
            "nonce": provider.asked["nonce"],
        }
        id_token = jwt.encode({"alg": "ES256", "kid": "only"}, claims | provider.claims, provider.signing_key)
        self.reply({"access_token": ACCESS_TOKEN, "token_type": "Bearer", "id_token": id_token})

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
