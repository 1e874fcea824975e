"""A submit file, and the changes to it that a remedy asks for, made with no knowledge of the case."""

import re


def text_of(commands):
    lines = {
        name: " && ".join(f"({each})" for each in value) if isinstance(value, list) else value
        for name, value in commands.items()
    }
    return "\n".join(f"{name} = {value}" for name, value in lines.items() if value != "")


def remedies_in(message):
    """Returns each of the alternatives in a message's last sentence."""
    last = re.split(r"\. (?=(?:Lower|Set|Drop|Remove|Correct|Add|Take|Ask) )", message)[-1].removesuffix(".")
    return (last[0].lower() + last[1:]).split(", or ")


def followed(commands, remedy):
    changed = dict(commands)

    def drop(clause, command):
        kept = [each for each in changed[command] if each.replace(" ", "") != clause.replace(" ", "")]
        assert kept != changed[command], (clause, changed[command])
        changed[command] = kept

    def take_out(scheme, command):
        changed[command] = ",".join(each for each in changed[command].split(",") if not each.startswith(scheme))

    steps = {
        r"lower `(\w+)` to ([0-9.]+(?: [KMGT]B)?)": changed.__setitem__,
        r"set `([+\w]+) = ([^`]+)`": changed.__setitem__,
        r"(?:drop|remove) `(\w+)`(?! in| from)": changed.pop,
        r"drop `([^`]+)` (?:in|from) `(\w+)`": drop,
        r"add `([^`]+)` to `(\w+)`": lambda clause, command: changed.update(
            {command: [*changed.get(command, []), clause]}
        ),
        r"take the (\w+://) addresses out of `(\w+)`": take_out,
    }
    for pattern, step in steps.items():
        for found in re.finditer(pattern, remedy):
            step(*found.groups())
    assert changed != commands, f"Nothing in “{remedy}” can be followed."
    return changed
