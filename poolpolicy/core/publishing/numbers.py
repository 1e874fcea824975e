"""Keeping new revisions' numbers above those that nodes and targets show, which a restored database does not know."""

from collections.abc import Mapping

from poolpolicy.core.publishing.models import Channel

# Any node can advertise any number. Ignoring those past this limit leaves a billion for real revisions.
HIGHEST_BELIEVED = 10**9
# Past that limit, only a number this close to the channel's own is believed.
LONGEST_STEP = 1000


def next_number(channel: Channel) -> int:
    return max(channel.number, channel.highest_seen) + 1


def note_seen(numbers: Mapping[str, set[int]]) -> None:
    """Takes the numbers that were seen, by channel."""
    stored = Channel.objects.in_bulk(numbers)
    for channel in (
        stored.get(key) or Channel.objects.get_or_create(key=key)[0] for key in numbers if any(numbers[key])
    ):
        limit = max(HIGHEST_BELIEVED, channel.number + LONGEST_STEP)
        highest = max((number for number in numbers.get(channel.key, ()) if number <= limit), default=0)
        if highest >= next_number(channel):
            Channel.objects.filter(key=channel.key, highest_seen__lt=highest).update(highest_seen=highest)
