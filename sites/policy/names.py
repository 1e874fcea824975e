"""What a name may hold. Names go into config files, where quoting protects nothing, so these are allow-lists."""

import re
from dataclasses import dataclass

# A site's lists are copied into every slot ad.
MANY_USERS = 200
MAX_SITE_USERS = 2_000
MAX_USERS = 10_000
MAX_HOME_DOMAINS = 200

_DOMAIN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
_ACCOUNT = rf"[A-Za-z0-9_][A-Za-z0-9_.+-]{{0,63}}(?:@(?:{_DOMAIN}|\*))?"
_WORD = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_PERSON = (
    rf"{_ACCOUNT}|vo:{_WORD}|token:[A-Za-z0-9][A-Za-z0-9_.:/~+-]{{0,199}}#[A-Za-z0-9_][A-Za-z0-9_.:/@=~+-]{{0,199}}"
)
_FORMS = "alice, alice@domain, alice@*, vo:NAME"


@dataclass(frozen=True)
class _Syntax:
    pattern: str
    advice: str


SYNTAX = {
    "label": _Syntax(
        r"[A-Za-z0-9_](?:[A-Za-z0-9 _.+:/@()-]*[A-Za-z0-9_.+)-])?",
        "Use letters, digits, spaces and _ . + : / @ ( ) -, and start with a letter or digit.",
    ),
    "word": _Syntax(_WORD, "Use up to 64 letters, digits and _ . -, and start with a letter or digit."),
    "value": _Syntax(
        r"[A-Za-z0-9_/](?:[A-Za-z0-9 _.+:/@()=-]*[A-Za-z0-9_.+)/=*-])?",
        "Use letters, digits, spaces and _ . + : / @ ( ) = -, and start with a letter, a digit or /. A * may end it.",
    ),
    "account": _Syntax(_PERSON, f"Write {_FORMS} or token:ISSUER#SUBJECT. A group cannot stand here."),
    "user": _Syntax(f"{_PERSON}|group:{_WORD}", f"Write {_FORMS}, token:ISSUER#SUBJECT or group:NAME."),
    "login": _Syntax(r"[\w.@+-]{1,150}", "Write the name of an account of this dashboard."),
    "domain": _Syntax(_DOMAIN, "Write a domain such as example.org, without @."),
    "host pattern": _Syntax(r"[A-Za-z0-9_.*?\[\]!-]{1,253}", "Write a host name, with * ? or [0-9] where it varies."),
    "entry pattern": _Syntax(
        r"[A-Za-z0-9_.*?\[\]!-]{1,253}", "Write an entry's name, with * ? or [0-9] where it varies."
    ),
    "machine": _Syntax(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}", "Write a host name."),
    "attribute": _Syntax(
        r"(?!(?i:true|false|undefined|error|is|isnt|my|target|parent|root|self|toplevel)\Z)[A-Za-z_][A-Za-z0-9_]{0,63}",
        "Use letters, digits and _, start with a letter, and avoid ClassAd keywords.",
    ),
}


def is_name(kind: str, text: str) -> bool:
    return re.fullmatch(SYNTAX[kind].pattern, text) is not None


def split_names(text: str, kind: str) -> list[str]:
    """Splits a pasted list. Labels may hold spaces, so only commas, semicolons and lines separate them."""
    separators = r"[,;\r\n\t]+" if kind in ("label", "value") else r"[,;\s]+"
    # Invisible marks ride along with text copied from documents.
    parts = re.split(separators, text.translate({0xFEFF: None, 0x200B: None}))
    return list(dict.fromkeys(name for part in parts if (name := part.strip())))
