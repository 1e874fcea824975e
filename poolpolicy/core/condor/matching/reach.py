"""The names that an expression may read in either ad, through any chain of attributes. It errs on the side of more."""

from poolpolicy.core.condor.matching.closure import CLOCK
from poolpolicy.core.condor.matching.reads import Reads, reads_of
from poolpolicy.core.condor.matching.side import Side

# Stands for the names that eval() is given as text.
EVALUATED = "eval()"


class Reach:
    def __init__(self, *sides: Side) -> None:
        self._sides = sides
        self._known: dict[Reads, frozenset[str]] = {}

    def of(self, text: str) -> frozenset[str]:
        """Returns lower-case names. A call of time() counts as reading CurrentTime."""
        if (reads := reads_of(text)) not in self._known:
            found: set[str] = set()
            pending = [reads]
            while pending:
                new = _names(pending.pop()) - found
                found |= new
                pending += [more for name in new for side in self._sides for more in side.reads_in(name)]
            self._known[reads] = frozenset(found)
        return self._known[reads]


def _names(reads: Reads) -> set[str]:
    return {*reads.names("", "my", "target"), *[CLOCK] * reads.calls_time, *[EVALUATED] * bool(reads.evals)}
