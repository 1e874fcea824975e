"""What each form cannot carry of a site's policy, in sentences."""

from sites.layouts import pairs
from sites.layouts.plan import wanted_resources
from sites.layouts.resources import GPUS
from sites.policy.site import LayoutPolicy, SitePolicy, TierPolicy
from sites.render.pilots.expressions import LONG_RETIREMENT_DAYS
from sites.rules.kinds import ACCESS_KINDS
from sites.rules.rule import ENTRY_RESOURCES

PILOT_FILE = "pilots"
POOL_HOOK = "pilots-pyglidein"
FRONTEND = "glideinwms-frontend"
ENTRY = "glideinwms-entry"
HOOK = "pyglidein"
CONSTRAINT = "pyglidein-constraint"
FORMS = (PILOT_FILE, POOL_HOOK, FRONTEND, ENTRY, HOOK, CONSTRAINT)


def left_out(form: str, policy: SitePolicy) -> list[str]:
    own = _of_one_class(form, policy.by_class[""])
    sentences = [*_membership(form, policy), *own]
    for each in policy.classes:
        variant = policy.by_class[each.name]
        sentences += [f"In class {each.name}: {text}" for text in _of_one_class(form, variant) if text not in own]
        if form == ENTRY and variant.layout.resource_slots != policy.layout.resource_slots:
            wanted = variant.layout.resource_slots or "nothing"
            sentences.append(
                f"The resource slots of class {each.name}. In its entries, set {ENTRY_RESOURCES} to {wanted}."
            )
    if form == CONSTRAINT and policy.classes:
        sentences.append("Node classes, when pilots are requested: a job counts if any class takes it.")
    return sentences


def _of_one_class(form: str, policy: SitePolicy) -> list[str]:
    dated = (f"In the window {w.span}: {text}" for w in policy.windows for text in of_preference(form, w.tier))
    sentences = [*of_preference(form, policy.tier), *dated, *_not_requested(form, policy), *_layout(policy.layout)]
    return sentences + (_entry_resources if form == ENTRY else _resources)(policy.layout)


def comments(form: str, policy: SitePolicy) -> list[str]:
    return [f"Not carried: {sentence}" for sentence in left_out(form, policy)]


def _membership(form: str, policy: SitePolicy) -> list[str]:
    sentences = []
    if policy.hosts and form == FRONTEND:
        sentences.append("Host patterns, when pilots are requested: only a running pilot knows its host.")
    if form == FRONTEND:
        sentences.append("Stamps and rule names. The dashboard cannot tell which revision these pilots run.")
    return sentences


def of_preference(form: str, tier: TierPolicy) -> list[str]:
    if tier.mode != "preferred":
        return []
    if form in (FRONTEND, CONSTRAINT):
        return [f"The preference for {tier.who_qualifies}. This form only admits or refuses a job."]
    if tier.evict:
        return ["Eviction at once. A preferred job evicts only when the pilot's own retirement time has run out."]
    return [
        "The long retirement time, which would keep a pilot from ending its jobs. A preferred job reserves a busy slot "
        f"only if the pilot itself gives the running job {LONG_RETIREMENT_DAYS} days more, "
        "as GlideinWMS does by default and pyglidein 1.x does not. It never evicts."
    ]


def _not_requested(form: str, policy: SitePolicy) -> list[str]:
    return [
        kind.not_requested(rule, is_frontend=form == FRONTEND)
        for kind in ACCESS_KINDS
        if form in (FRONTEND, CONSTRAINT) and not kind.frontend_tests(policy, {})
        for rule in kind.rules(policy, ())
    ]


def _layout(layout: LayoutPolicy) -> list[str]:
    sentences = []
    if layout.kind != "keep":
        sentences.append("The slot layout and node size. A pilot keeps the slots that its provisioner gives it.")
    if pairs.paired_layout([layout]):
        sentences.append("Suspendable pairs. A pilot has no high-priority slots, and suspends no job.")
    return sentences


def _resources(layout: LayoutPolicy) -> list[str]:
    sentences = []
    if layout.resource_slots:
        sentences.append("Resource slots. Only a GlideinWMS entry's attributes carry them.")
    if layout.hide_gpus:
        sentences.append("Hidden GPUs. Request the pilots without GPUs instead.")
    return sentences


def _entry_resources(layout: LayoutPolicy) -> list[str]:
    specs = wanted_resources(layout)
    sentences = []
    if specs and not layout.hide_gpus and all(spec.name != GPUS for spec in specs):
        sentences.append("Detected GPUs. GlideinWMS hides them unless the resources list them: add GPUs,type=main.")
    if layout.hide_gpus and not specs:
        sentences.append("Hidden GPUs. Remove GPUs from the entry's own GLIDEIN_Resource_Slots instead.")
    for spec in specs:
        if spec.disk_mb:
            sentences.append(f"The {spec.disk} of disk for {spec.name}. A pilot takes only a share, such as 25%.")
        if spec.type == "staticextra" and spec.memory_percent:
            sentences.append(f"The added memory for {spec.name}. GlideinWMS can add only a size, and not a percentage.")
        elif spec.type == "staticextra" and spec.count > 1:
            sentences.append(
                f"The added memory for {spec.name}. GlideinWMS adds one slot's {spec.memory_each_mb} MB, "
                "and takes the rest from the main slots."
            )
    return sentences
