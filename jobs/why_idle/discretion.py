"""Answers as the role `user` may read them: without anyone else's name, and without the members of any list."""

import re
from collections.abc import Iterable, Set
from dataclasses import replace

from jobs.why_idle.outcome import Outcome
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.condor.classads.syntax import Kind, Node, parse, unwrap
from poolpolicy.core.condor.matching.clauses import clauses_of
from poolpolicy.core.condor.matching.reach import Reach
from poolpolicy.core.condor.matching.side import Side
from sites.policy import stamps

SOMEONE = "someone"
# Attributes that say who a job belongs to, or who has a slot.
OF_PEOPLE = re.compile(r"(?i).*(user|owner)s?(_?(name|list|id)s?)?|.*(acc(ounting|t)group|x509|authtoken).*|iwd|cmd")
_WORD = r"[\w+-](?:[\w.@+*-]*[\w*])?"
_ENTRY = rf"(?:group {_WORD}|VO {_WORD}|token \S+ of [^\s,]*[\w/]|{_WORD})"
_LISTS = re.compile(
    r"(?P<lead>allows only |[Ii]t prefers (?!jobs with )|restricted to (?!jobs with )|denies (?:jobs of )?(?!this user)"
    rf"|jobs with [^`]*? from (?![0-9]{{4}}-|about ))(?P<list>{_ENTRY}(?:, {_ENTRY})*(?: and [0-9]+ others)?)"
)
_AUTHORS = re.compile(r"\b(blocked|paused|banned|cores?) by (?!a coordinator).*?(?= (?:from|until) [0-9]{4}-)")
# A block's reason is free text for other coordinators.
_REASONS = re.compile(r"(until [0-9: -]+ UTC) \([^()]*\)")
_HOLDERS = re.compile(rf"(?<=by user )(?!request\b){_WORD}")
_LITERAL_OR_WORD = re.compile(rf'(?P<literal>"(?:[^"\\`]|\\.)*(?:"|(?=`)|$))|(?P<path>(?<![\w/])/\S+)|{_WORD}')
# A user of such a name would otherwise garble every answer.
_OUR_OWN_WORDS = frozenset(
    {"admin", "user", "coordinator", "job", "jobs", "pool", "pilot", "slot", "group", "test"}
    | {"input", "output", "data", "gpu", "cpu", "memory", "disk", "site", "condor"}
)


class Discretion:
    def __init__(self, own: str, people: Set[str], quoted: Set[str], public: Set[str]) -> None:
        """`people` are hidden wherever they stand, unless they are `public` words too, such as a site's name.

        `quoted` are words that may be names, and are hidden only inside a string.
        """
        self._own, self._people, self._quoted, self._public = own, people, quoted, public | _OUR_OWN_WORDS

    def __call__(self, text: str) -> str:
        text = _AUTHORS.sub(r"\1 by a coordinator", _LISTS.sub(self._list, text))
        text = _HOLDERS.sub(lambda found: found[0] if self._is_own(found[0]) else SOMEONE, _REASONS.sub(r"\1", text))
        return _LITERAL_OR_WORD.sub(
            lambda found: self._literal(found[0]) if found["literal"] else self._word(found), text
        )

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
        return not is_own and any(form.lower() in names for form in forms)

    def _list(self, found: re.Match[str]) -> str:
        if found["lead"].startswith("denies"):
            return "denies some users"
        entries = re.findall(_ENTRY, found["list"])
        is_public = all(entry.startswith("group ") or entry in ("nobody", "everyone") for entry in entries)
        return found[0] if is_public else f"{found['lead']}some users"

    def _literal(self, text: str) -> str:
        words = [word for word in re.findall(_WORD, text) if word.lower() not in self._public - _OUR_OWN_WORDS]
        has_name = any(
            self._is_in(word, self._quoted) or (word.lower() not in _OUR_OWN_WORDS and self._is_in(word, self._people))
            for word in words
        )
        # What is left of a name that was cut short would not be known for one.
        return '"…"' if has_name or text.endswith("…") else text

    def _word(self, found: re.Match[str]) -> str:
        """A path is one that the user's own job named."""
        is_public = found["path"] or found[0].lower() in self._public
        return SOMEONE if not is_public and self._is_in(found[0], self._people) else found[0]


def words_of(texts: Iterable[str]) -> set[str]:
    """Returns each word, and each without its domain, in lower case."""
    words = (word for text in texts for word in re.findall(_WORD, text.lower()))
    return {form for word in words for form in (word, word.partition("@")[0])}


def is_one_word(name: str) -> bool:
    return bool(re.fullmatch(_WORD, name.strip('"')))


def words_beside_people(slots: Side) -> set[str]:
    """Returns the words in the slots' strings that name people, or that a person is compared with."""
    ads, reach = slots.ads, Reach(slots)
    texts = [text for name in ads.columns if OF_PEOPLE.fullmatch(name) for text in ads.columns[name].texts]
    for clause in clauses_of(slots) if len(ads) else ():
        if clause.trouble or not any(map(OF_PEOPLE.fullmatch, reach.of(clause.text))):
            continue
        if any(stamps.is_rule(name) and "custom" not in name for name in clause.via):
            # Our own rules have other strings too, such as the values of a tier, which a remedy needs.
            texts += re.findall(rf"stringListMember\([\w.]+, ?({STRING})", clause.text)
            continue
        for test in _tests_of(parse(clause.text)):
            if any(map(OF_PEOPLE.fullmatch, names := reach.of(test))):
                texts += [
                    test,
                    *(text for name in slots.known(names) if name != "state" for text in ads.columns[name].texts),
                ]
    return words_of(literal for text in texts for literal in re.findall(STRING, text))


def _tests_of(node: Node) -> list[str]:
    """Returns the operands of && and ||, at any depth."""
    node = unwrap(node)
    return (
        [test for child in node.children for test in _tests_of(child)]
        if node.kind in (Kind.AND, Kind.OR)
        else [node.text]
    )
