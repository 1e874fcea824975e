"""The difference between two policies of the pool, in words."""

from dataclasses import replace

from sites.policy.pool import PoolPolicy, QosPolicy
from sites.qos.verdict import span, time_range


def pool_changes(old: PoolPolicy, new: PoolPolicy) -> list[str]:
    words = []
    if old.early_preemption != new.early_preemption:
        words.append(f"Preferred jobs {'may' if new.early_preemption else 'no longer'} reserve busy slots.")
    if old.reservation_minutes != new.reservation_minutes:
        words.append(f"A job waits up to {new.reservation_minutes:,} minutes for a reserved slot.")
    if old.stamps_in_history != new.stamps_in_history:
        words.append(
            f"A job's history {'gets' if new.stamps_in_history else 'no longer gets'} its site, class and tier."
        )
    if old.qos_mode != new.qos_mode:
        words.append(f"QoS classes are {'enforced' if new.qos_mode == 'enforce' else 'only reported'}.")
    if old.default_minutes != new.default_minutes:
        words.append(
            f"A job without a time is classed as one of {span(new.default_minutes)}, not {span(old.default_minutes)}."
        )
    before, after = ({qos.name: qos for qos in pool.classes} for pool in (old, new))
    words += [f"Class {name} is removed." for name in before if name not in after]
    for name, qos in after.items():
        if name not in before:
            words.append(f"Class {name} is added: {_qos_words(qos)}, for {qos.users}.")
            continue
        if replace(before[name], users=qos.users) != qos:
            words.append(f"Class {name} changes from {_qos_words(before[name])} to {_qos_words(qos)}.")
        words += qos.users.changes_from(before[name].users, f"The users of class {name}")
    return words


def _qos_words(qos: QosPolicy) -> str:
    return f"{qos.kind} jobs of {time_range(qos)}{' (automatic)' if qos.automatic else ''}"
