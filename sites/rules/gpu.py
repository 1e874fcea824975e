"""Slots with GPUs take only jobs that ask for GPUs."""

from collections.abc import Iterable, Sequence

from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.rule import ENTRY_RESOURCES, Answer, JobAttributes, Rule, RuleKind, Standing


class GpuJobsOnly(RuleKind):
    form_fields = ("gpu_jobs_only",)
    remedies = {"Gpu": "request a GPU to run at"}

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if policy.gpu_jobs_only:
            # MY.GPUs drops to 0 once the GPUs are taken, which would let CPU jobs in.
            expression = f"(MY.TotalSlotGPUs ?: 0) == 0 || {job_attributes.is_positive('RequestGPUs')}"
            yield Rule("Gpu", expression, "GPU slots here take only GPU jobs")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        if old.gpu_jobs_only != new.gpu_jobs_only:
            yield f"Slots with GPUs take {'only GPU jobs' if new.gpu_jobs_only else 'any job'}."

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        if policy.gpu_jobs_only:
            yield Standing(Answer.YES, "Slots with GPUs take only GPU jobs.")

    def entry_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        if not policy.gpu_jobs_only:
            return []
        asked = f'job.get("{attributes.setdefault("requestgpus", ("RequestGPUs", "int"))[0]}")'
        # GPUs with a slot of their own leave the main slots to other jobs.
        has_gpus = entry_has_gpus('{"main", "extra", "type=main", "type=extra"} & words and ')
        return [f"(not {has_gpus} or type({asked}) in (int, float) and {asked} > 0)"]

    def not_requested(self, rule: Rule, *, is_frontend: bool) -> str:
        if is_frontend:
            return (
                f"The GPU rule, when pilots are requested from an entry whose {ENTRY_RESOURCES} does not put GPUs in "
                "the main slots. Only a running pilot knows of any others."
            )
        return (
            "The GPU rule, when pilots are requested: only a running pilot knows whether it has GPUs. "
            "Set gpu_only for GPU partitions."
        )


def entry_has_gpus(such_that: str = "") -> str:
    """Returns a frontend's test of whether a factory entry lists GPUs. `such_that` tests the `words` of that spec."""
    specs = f'str(glidein["attrs"].get("{ENTRY_RESOURCES}")).lower().replace(" ", "").split(";")'
    return (
        f'any({{"gpus", "name=gpus"}} & words and {such_that}'
        f'not {{"0", "number=0"}} & words for words in (set(spec.split(",")) for spec in {specs}))'
    )
