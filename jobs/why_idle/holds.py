"""A held job's reason, and the advice for its hold code."""

from jobs.why_idle.outcome import Outcome, Reason, Verdict
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.ads.withholding import without_secrets
from poolpolicy.core.condor.classads.literals import string_of

READ = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_MAX_REASON = 1000
_RELEASE = "then run `condor_release`."
_OUT_OF_RESOURCES = 34
_BY_CODES = {
    (1, 15): "It was held on request. Run `condor_release` when it should go on.",
    (
        3,
        5,
    ): "The job's own `periodic_hold` or `on_exit_hold` did this, and will again while it is true. Mend the cause, "
    f"or change that expression with `condor_qedit`, {_RELEASE}",
    (4,): f"Renew the job's credential, {_RELEASE}",
    (6,): f"Check that the executable exists, may be run, and names an interpreter that the node has, {_RELEASE}",
    (7, 9): f"Create the folder of its `output` and `error`, or make it writable, {_RELEASE}",
    (8, 10): f"Create its `input` file, or make it readable, {_RELEASE}",
    (
        12,
    ): "Its output could not be brought back. See that the job writes every file in `transfer_output_files`, and that "
    f"their destination is writable, {_RELEASE} The job then runs again.",
    (13,): f"See that its executable and every file in `transfer_input_files` exist and can be read, {_RELEASE}",
    (14,): f"Create its `initialdir`, or make it accessible, {_RELEASE}",
    (16,): "A release does not lift this hold. It ends by itself once the submitter has spooled the input files: "
    "`condor_submit -spool` does that, and a program has to call `Schedd.spool()`. If the submission was cut off, "
    "remove the job and submit it again.",
    (
        20,
    ): "It missed its `deferral_time`, and would again. Submit it anew with a later one, or a wider `deferral_window`.",
    (21,): f"The node's own policy held it, as for using more than it asked for. Ask for what it needs, {_RELEASE}",
    (22,): f"Create the folder of its `log`, or make it writable, {_RELEASE}",
    (23,): f"Ask an admin to mend its user's account or stored credential, {_RELEASE}",
    (25,): f"Correct its `cron_` settings with `condor_qedit`, {_RELEASE}",
    (
        26,
        27,
    ): "The schedd's SYSTEM_PERIODIC_HOLD did this, and will again while the job breaks that rule. Change the job "
    f"to keep to it, {_RELEASE}",
    (32,): f"Make its input smaller, or raise MaxTransferInputMB with `condor_qedit`, {_RELEASE}",
    (33,): f"Make its output smaller, or raise MaxTransferOutputMB with `condor_qedit`, {_RELEASE}",
    (35, 45): f"Its container did not start. Check the image's name, and that the nodes can fetch it, {_RELEASE}",
    (46,): f"Raise AllowedJobDuration with `condor_qedit`, or shorten the job, {_RELEASE}",
    (47,): f"Raise AllowedExecuteDuration with `condor_qedit`, or shorten the job, {_RELEASE}",
}
_ADVICE: dict[float, str] = {code: advice for codes, advice in _BY_CODES.items() for code in codes}
_DISK_SUBCODE = 104


def held(jobs: AdTable, row: int) -> Outcome:
    reason = string_of(without_secrets(jobs.text("HoldReason", row)))[:_MAX_REASON].strip() or "no reason was given"
    code, subcode = (jobs.numbers(name).item(row) for name in READ[1:])
    advice = _ADVICE.get(code, f"Mend the cause, {_RELEASE}")
    if code == _OUT_OF_RESOURCES:
        request = (
            "RequestDisk (in KB)"
            if subcode == _DISK_SUBCODE or (not subcode > 0 and " disk " in reason.lower())
            else "RequestMemory (in MB)"
        )
        advice = f"Raise its {request} with `condor_qedit`, {_RELEASE}"
    # The part before the particulars, such as a file or a host.
    gist = reason.partition(":")[0].partition(" from slot")[0][:80]
    return Outcome(Verdict.HELD, Reason.HELD, f"Held: {gist}", f"Held: {reason.rstrip('.')}. {advice}")
