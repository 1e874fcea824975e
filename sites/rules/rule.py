"""What a rule is, and all that a kind of rule has to say about itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sites.policy.site import LayoutPolicy, SitePolicy

# For each job attribute in lower case, its one spelling and its type, since Python minds case and ClassAds do not.
JobAttributes = dict[str, tuple[str, str]]
ENTRY_RESOURCES = "GLIDEIN_Resource_Slots"


@dataclass(frozen=True)
class Rule:
    """A part of a node's START. The expression is true or false, never undefined, and does not change at the claim."""

    name: str
    expression: str
    refusal: str
    # The classes in which it holds, with "" for nodes in none. Empty for a rule of the whole site.
    classes: tuple[str, ...] = ()

    @property
    def attribute(self) -> str:
        return f"PoolPolicy{self.name}Rule"


class Answer(StrEnum):
    """Whether a user may run at a site. The strictest comes first."""

    NO, PAUSED, SOME_JOBS, SOME_NODES, YES = "no", "paused", "some jobs", "some nodes", "yes"


@dataclass(frozen=True)
class Standing:
    answer: Answer
    why: str


class RuleKind:
    """The node's file, drift, previews, why-idle, the history and a user's page all ask these, and nothing else."""

    # The site's fields that it reads, in the order in which the form shows them under Access.
    form_fields: tuple[str, ...] = ()
    # By rule name: what why-idle advises, before a site's name. The default is to ask for access.
    remedies: dict[str, str] = {}
    # Whether it guards the slots of a layout. Pilots get no layout, and so no such rule.
    guards_layout = False

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        """Returns its rules for a policy. `layouts` are those that the site's nodes may still run, oldest first."""
        raise NotImplementedError

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        """Returns a sentence for each difference in the fields that it reads."""
        raise NotImplementedError

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        """Returns what it means for one user, if anything."""
        return []

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        """Returns its rules as Python tests of `job`, and adds what they read to `attributes`.

        With these, a job that the site would refuse requests no pilot. A rule that reads the slot has none.
        """
        return []

    def entry_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        """Returns the same for a rule that reads the slot, as far as the factory entry in `glidein` tells."""
        return []

    def not_requested(self, rule: Rule, *, is_frontend: bool) -> str:
        """Returns the sentence by which a provisioner's file says that it lacks a rule without such tests."""
        return f"The rule “{rule.refusal}”, when pilots are requested: only a running pilot can apply it."
