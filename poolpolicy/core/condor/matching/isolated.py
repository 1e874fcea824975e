"""A process that evaluates an expression which might never end. It prints a digit for each pair, until it is killed."""

import json
import math
import resource
import sys

from poolpolicy.core.condor.matching import bindings

MAX_BYTES = 2 * 1024**3


def main() -> None:
    task = json.load(sys.stdin)
    seconds = math.ceil(task["seconds"])
    for limit, value in ((resource.RLIMIT_CPU, seconds), (resource.RLIMIT_AS, MAX_BYTES), (resource.RLIMIT_CORE, 0)):
        resource.setrlimit(limit, (value, value))
    expression = bindings.make_expression(task["expression"])
    others = list(map(bindings.make_ad, task["other"]))
    for ad in map(bindings.make_ad, task["own"]):
        truths = (bindings.truth_of(bindings.evaluate(expression, ad, other)) for other in others)
        print("".join(str(int(truth)) for truth in truths), end="", flush=True)


if __name__ == "__main__":
    main()
