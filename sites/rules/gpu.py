"""Slots with GPUs take only jobs that ask for GPUs."""

from collections.abc import Iterable, Sequence

from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.rule import Answer, Rule, RuleKind, Standing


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

    def not_requested(self, rule: Rule, *, is_frontend: bool) -> str:
        way_out = "Give GPU entries a group for GPU jobs" if is_frontend else "Set gpu_only for GPU partitions"
        return f"The GPU rule, when pilots are requested: only a running pilot knows whether it has GPUs. {way_out}."
