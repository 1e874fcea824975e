"""Answers as the role `user` may read them: without anyone else's name, and without the members of any list."""

import re
from collections.abc import Iterable, Set
from dataclasses import replace

from jobs.why_idle.outcome import Outcome
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.matching.clauses import clauses_of
from poolpolicy.core.condor.matching.reach import Reach
from poolpolicy.core.condor.matching.side import Side
from sites.policy import stamps

SOMEONE = "someone"
# Attributes that say who a job belongs to, or who has a slot.
OF_PEOPLE = re.compile(r"(?i).*(user|owner|acc(ounting|t)group|x509|authtoken).*")

_WORD = r"[\w+-](?:[\w.@+*-]*[\w*])?"
_ENTRY = rf"(?:group {_WORD}|VO {_WORD}|token \S+ of [^\s,]*[\w/]|{_WORD})"
_LISTS = re.compile(
    r"(?P<lead>allows only |[Ii]t prefers (?!jobs with )|restricted to (?!jobs with )|denies (?:jobs of )?(?!this user)"
    rf"|jobs with [^`]*? from (?![0-9]{{4}}-|about ))(?P<list>{_ENTRY}(?:, {_ENTRY})*(?: and [0-9]+ others)?)"
)
_AUTHORS = re.compile(r"\b(blocked|paused|banned|cores?) by (?!a coordinator).*?(?= (?:from|until) [0-9]{4}-)")
_LITERAL = re.compile(r'"(?:[^"\\`]|\\.)*(?:"|(?=`)|$)')
# A user of such a name would otherwise garble every answer.
_OUR_OWN_WORDS = frozenset(["admin", "user", "coordinator", "job", "jobs", "pool", "pilot", "slot", "group", "test"])


class Discretion:
    def __init__(self, own: str, people: Set[str], quoted: Set[str], public: Set[str]) -> None:
        """`people` are hidden wherever they stand, unless they are `public` words too, such as a site's name.

        `quoted` are words that may be names, and are hidden only inside a string.
        """
        self._own, self._people, self._quoted, self._public = own, people, quoted, public | _OUR_OWN_WORDS

    def __call__(self, text: str) -> str:
        text = _AUTHORS.sub(r"\1 by a coordinator", _LISTS.sub(self._list, text))
        text = re.sub(rf"(?<=by user )({_WORD})", lambda found: found[0] if self._is_own(found[0]) else SOMEONE, text)
        return re.sub(_WORD, self._word, _LITERAL.sub(self._literal, text))

    def outcome(self, found: Outcome) -> Outcome:
        return replace(found, headline=self(found.headline), message=self(found.message))

    def _is_own(self, word: str) -> bool:
        """A name without a domain is that user at any domain, and a list may give it without one."""
        owner = self._own.partition("@")[0]
        return word in (self._own, owner, f"{owner}@*") or word.partition("@")[0] == self._own

    def _is_in(self, word: str, names: Set[str]) -> bool:
        # An accounting name has its group in front of the user.
        forms = (word, word.partition("@")[0], word.partition("@")[0].rpartition(".")[2])
        is_own = self._is_own(word) or self._is_own(word.removeprefix(word.partition("@")[0].rpartition(".")[0] + "."))
        return not is_own and any(form in names for form in forms)

    def _list(self, found: re.Match[str]) -> str:
        if found["lead"].startswith("denies"):
            return "denies some users"
        entries = re.findall(_ENTRY, found["list"])
        is_public = all(entry.startswith("group ") or entry in ("nobody", "everyone") for entry in entries)
        return found[0] if is_public else f"{found['lead']}some users"

    def _literal(self, found: re.Match[str]) -> str:
        words = [word for word in re.findall(_WORD, found[0]) if word not in self._public - _OUR_OWN_WORDS]
        return (
            '"…"'
            if any(self._is_in(word, names) for word in words for names in (self._people, self._quoted))
            else found[0]
        )

    def _word(self, found: re.Match[str]) -> str:
        return SOMEONE if found[0] not in self._public and self._is_in(found[0], self._people) else found[0]


def words_of(texts: Iterable[str]) -> set[str]:
    """Returns each word, and each without its domain."""
    return {form for text in texts for word in re.findall(_WORD, text) for form in (word, word.partition("@")[0])}


def words_beside_people(slots: Side) -> set[str]:
    """Returns the words in the slots' strings that name people, or that a person is compared with."""
    ads, reach = slots.ads, Reach(slots)
    texts = [text for name in ads.columns if OF_PEOPLE.fullmatch(name) for text in ads.columns[name].texts]
    for clause in clauses_of(slots) if len(ads) else ():
        names = frozenset() if clause.trouble else reach.of(clause.text)
        if any(map(OF_PEOPLE.fullmatch, names)):
            # Our own rules have other strings too, such as the values of a tier, which a remedy needs.
            is_ours = any(stamps.is_rule(name) and "custom" not in name for name in clause.via)
            texts += re.findall(rf"stringListMember\([\w.]+, ?({STRING})", clause.text) if is_ours else [clause.text]
            texts += (
                []
                if is_ours
                else [text for name in slots.known(names) if name != "state" for text in ads.columns[name].texts]
            )
    return words_of(literal for text in texts for literal in re.findall(STRING, text))
