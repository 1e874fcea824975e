"""The task queue on Redis: kombu's transport, in the protocol that every version of Redis speaks."""

from typing import Any

from kombu.transport import redis

PROTOCOL = 2


class Channel(redis.Channel):
    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        return {**super()._connparams(asynchronous), "protocol": PROTOCOL}


class Transport(redis.Transport):
    Channel = Channel
