"""The analysis of slots and jobs alone, as `explain` makes it."""

from jobs import analysis
from jobs.matching.queue import Queue
from jobs.matching.supply import Supply
from jobs.why_idle.negotiation import Negotiation


def analyse(slots, jobs, now, negotiation=None):
    return analysis.analyse(Queue(jobs), Supply(slots, now), negotiation or Negotiation())[0]
