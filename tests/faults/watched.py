"""What a signed-in user sees of the real server, and a site whose deliveries can be watched."""

import contextlib
import html
import os
import re
import signal

from tests.bench.pool import POLICY_FILE
from tests.bench.server import Api
from tests.bench.waiting import wait_for

NEW_SESSION = """
from django.conf import settings
from django.contrib.auth import get_user_model
from django.test import Client
client = Client()
client.force_login(get_user_model().objects.get(username="admin"))
print(f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}")
"""


class Reader:
    def __init__(self, server):
        self.api, self.port = server.api(), server.port
        self.cookie = server.manage("django", "shell", "--no-imports", "--command", NEW_SESSION)

    def text(self, path):
        response = Api(self.port).request("GET", path, headers={"Cookie": self.cookie})
        assert response.status_code == 200, f"{path}: {response.status_code}"
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())

    def wait_for_text(self, path, wanted):
        try:
            wait_for(lambda: wanted in self.text(path), f"{path} to say {wanted!r}")
        except AssertionError as error:
            error.add_note(self.text(path))
            raise

    def capacity(self):
        return self.api.get("capacity/")

    def wait_for_whole_poll(self, seconds=60):
        """One that is newer than what shows now."""
        earlier = self.capacity()["as_of"]
        try:
            wait_for(lambda: (now := self.capacity())["complete"] and now["as_of"] != earlier, "a whole poll", seconds)
        except AssertionError as error:
            error.add_note(self.text("/jobs/"))
            raise


class WatchedSite:
    """Published once, with a folder as its target."""

    def __init__(self, api, name, folder, *, reconfig=False, **fields):
        self.api, self.file = api, folder / POLICY_FILE
        site = api.post("sites/", name=name, **fields)["id"]
        self.route = f"sites/{site}/"
        self.target = api.post("targets/", site=site, kind="folder", path=str(folder), reconfig=reconfig)["id"]
        self.wait_for_delivery(api.post(f"{self.route}publish/", reason="First")["revision"])

    def deny(self, user):
        self.api.patch(self.route, denied_users=[user])
        return self.api.post(f"{self.route}publish/", reason=f"Not {user}")["revision"]

    def delivery(self):
        return self.api.get(f"targets/{self.target}/")["delivery"]

    def wait_for_delivery(self, revision):
        def arrived():
            delivery = self.delivery()
            return (delivery["state"], delivery["revision"]) == ("delivered", revision)

        wait_for(arrived, f"the delivery of revision {revision}")
        assert self.file.read_text() == self.api.request("GET", f"{self.route}config/").text


def services_down(api):
    return set(re.findall(r'poolpolicy_service_up\{service="(\w+)"\} 0', api.request("GET", "/metrics").text))


@contextlib.contextmanager
def stopped(*pids):
    def send(number):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)
