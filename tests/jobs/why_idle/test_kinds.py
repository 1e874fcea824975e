"""Other cases of each kind of idle job, on small ads."""

import pytest

from tests.jobs.ads import GIB, NOW, analysed, jobs, slot

MINUTE = NOW // 60 % 1440


def job_on(slots, **attributes):
    return analysed(slots, jobs(**attributes)).job(0)


@pytest.mark.parametrize(
    ("start", "when"),
    [
        ("ClockMin >= 1080 || ClockMin < 420", "2027-01-15 18:00 UTC, in 10 h"),
        ("ClockMin > 610 && ClockMin < 615", "2027-01-15 10:11 UTC"),
        ("ClockDay == 0", "2027-01-17 00:00 UTC"),
        ("ClockMin >= 18 * 60 + 10 && ClockMin < 18 * 60 + 50", "2027-01-15 18:10 UTC"),
        ("ClockDay == 0 && ClockMin >= 600", "2027-01-17 10:00 UTC"),
        ("time() - TARGET.QDate > 7200 && time() - TARGET.QDate < 9000", "2027-01-15 10:00 UTC"),
        ("MonitorSelfAge > 700", "2027-01-15 08:10 UTC"),
        ("IsNight", "2027-01-15 20:00 UTC"),
        ("time() % 86400 >= 43200", "2027-01-15 12:00 UTC"),
        (f"CurrentTime >= {NOW + 90 * 86400}", "2027-04-15 08:00 UTC"),
        ("time() - TARGET.QDate >= 3600", "2027-01-15 09:00 UTC"),
        ('int(formatTime(time(), "%H")) == int(formatTime(1800003600, "%H"))', "later"),
    ],
)
def test_a_start_that_passes_with_time_is_waiting_and_says_when(start, when):
    job = job_on(
        [slot("a", Start=start, ClockMin=MINUTE, ClockDay=5, MonitorSelfAge=100, IsNight="ClockMin >= 1200")], QDate=NOW
    )
    assert (job.verdict, job.reason, when in job.message) == ("waiting", "clock", True), job.message


@pytest.mark.parametrize("start", [f"time() < {NOW - 5}", "ClockMin > 900 && ClockMin < 400", "ClockDay == 9"])
def test_a_time_that_never_comes_is_never(start):
    assert job_on([slot("a", Start=start, ClockMin=MINUTE, ClockDay=5)]).verdict == "never"


@pytest.mark.parametrize("budget", [0, 100_000])
@pytest.mark.parametrize(("time", "verdict"), [(NOW + 7200, "waiting"), (NOW - 7200, "never")])
def test_a_deferral_with_no_window_waits_until_its_time_and_no_longer(time, verdict, budget, monkeypatch):
    monkeypatch.setattr("jobs.matching.later.MAX_EVALUATIONS", budget)
    clause = "time() + 300 >= DeferralTime - 300 && time() < DeferralTime + 0"
    job = job_on([slot("a")], Requirements=clause, DeferralTime=time)
    assert (job.verdict, job.reason) == (verdict, "deferred")


@pytest.mark.parametrize(
    ("start", "attributes", "remedy"),
    [
        ("TARGET.RequestDisk >= 5000000", {}, "Set `request_disk = 5000000 KB` to run at A."),
        ("RequestMemory > 9000 && RequestMemory < 12000", {"memory": 99999}, "Lower `request_memory` to 11999 MB."),
        (
            "TARGET.RequestMemory <= 1000 * TARGET.RequestCpus",
            {"RequestCpus": 20, "memory": 12000},
            "Lower `request_cpus` to 8 and set `request_memory = 8000 MB`.",
        ),
        ("true", {"JobUniverse": 11, "MinHosts": 4, "memory": 99999}, "16000 MB and lower `machine_count` to 1."),
    ],
)
def test_a_remedy_meets_every_clause_that_reads_what_it_changes(start, attributes, remedy):
    node = slot("a", Start=start, DedicatedScheduler='"DedicatedScheduler@submit"')
    assert job_on([node], **attributes).message.endswith(remedy)


@pytest.mark.parametrize("odd", ["1e308", "-1e308", "1e-320", "1e999", '"x"', 'withheld("x")', "{1}", "(("])
def test_one_odd_value_harms_no_other_job(odd):
    of_jobs = ["RequestMemory", "RequestCpus", "DeferralTime", "MinHosts", "NumJobStarts", "JobCoolDownExpiration"]
    of_slots = ["Start", "Requirements", "Memory", "Disk", "DiskQuantum", "ConsumptionMemory", "AvailableGPUs"]
    timed = f"time() > {NOW + 500} && TARGET.Memory >= RequestMemory"
    queue = [
        job
        for name in of_jobs
        for text in (timed, "TARGET.X > 1", "true")
        for job in jobs(cluster=2, Requirements=text, **{name: odd})
    ]
    pool = [slot("a"), *(slot(f"odd{name}", **{name: odd}) for name in of_slots)]
    for slots in (pool, *([each] for each in pool[1:])):
        analysis = analysed(slots, jobs() + queue)
        assert analysis.job(0).verdict == "matches" or slots is not pool


def test_a_clause_that_passes_with_time_is_not_blamed_for_a_job_that_is_too_large():
    job = job_on([slot("a", Start="ClockMin >= 1080", ClockMin=MINUTE)], memory=99999)
    assert (job.verdict, job.reason, "ClockMin" in job.message) == ("never", "memory", False)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"Start": "LoadAvg - CondorLoadAvg < 0.3", "LoadAvg": 4, "CondorLoadAvg": 0}, "load"),
        ({"Start": "KeyboardIdle > 900", "KeyboardIdle": 3, "State": '"Owner"'}, "load"),
        ({"Start": "TARGET.IsBackfill =?= true", "Draining": "true"}, "draining"),
        ({"Absent": "true"}, "offline"),
        ({"BackfillSlot": "true"}, "backfill"),
        (
            {"Requirements": "Healthy && START", "Healthy": "min({Ok, 1})", "Ok": 0, "HealthExprs": "{Ok}"},
            "unavailable",
        ),
    ],
)
def test_what_passes_by_itself_is_waiting_and_makes_no_core_usable(attributes, reason):
    analysis = analysed([slot("a", **attributes)], jobs())
    assert (analysis.job(0).verdict, analysis.job(0).reason, analysis.capacity().usable_cores) == ("waiting", reason, 0)


def test_a_backfill_slot_does_not_count_its_machines_cores_again():
    analysis = analysed([slot("a"), slot("a", Name='"slot2@a"', BackfillSlot="true")], jobs(20))
    assert (analysis.capacity().idle_cores, analysis.job(0).free_slots) == (8, 1)


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"NumJobStarts": 7, "ExitBySignal": "true", "ExitSignal": 11}, "7 times, and was last killed by signal 11"),
        ({"NumJobStarts": 0, "NumShadowStarts": 40}, "40 times, and never got as far as its program"),
        ({"NumJobStarts": 4, "RemoteWallClockTime": 90000}, "fair share"),
        ({"NumJobStarts": 9, "ExitCode": 0, "CronMinute": 5}, "fair share"),
    ],
)
def test_only_a_job_that_keeps_dying_is_in_a_restart_loop(attributes, words):
    analysis = analysed([slot("a")], jobs(**attributes) + jobs(cluster=2))
    assert words in analysis.job(0).message
    assert analysis.job(1).reason == "negotiator"


@pytest.mark.parametrize(
    ("clause", "attributes", "command"),
    [
        ("TARGET.HasDocker", {"DockerImage": '"x"'}, "docker_image"),
        ("TARGET.HasContainer && TARGET.HasSIF", {"ContainerImage": '"x.sif"'}, "container_image"),
        ("TARGET.HasJava", {"JobUniverse": 10}, "universe = java"),
        ("CUDAVersion <= TARGET.CUDAMaxSupportedVersion", {"CUDAVersion": 12000}, "cuda_version"),
        ("TARGET.HasSelfCheckpointTransfers", {"WantFTOnCheckpoint": "true"}, "checkpoint_exit_code"),
        ("TARGET.HasPerFileEncryption", {"EncryptInputFiles": '"a"'}, "encrypt_input_files"),
        (
            'TARGET.Shared || stringListIMember("osdf",TARGET.HasFileTransferPluginMethods)',
            {"OutputDestination": '"osdf:///a"'},
            "output_destination",
        ),
    ],
)
def test_a_clause_that_condor_submit_added_names_its_command_and_the_same_from_a_user_does_not(
    clause, attributes, command
):
    added, written = (job_on([slot("a")], Requirements=f"({clause})", **given).message for given in (attributes, {}))
    assert f"for `{command}`" in added
    assert "drop" not in added
    assert "condor_submit" not in written


def test_a_failing_comparison_gives_both_sides_values_with_counts():
    pool = [slot("a", Os='"el8"'), slot("b", Os='"el8"'), slot("c", Os='"el7"'), slot("d")]
    message = job_on(pool, Requirements="TARGET.Os == Wanted", Wanted='"el9"').message
    assert '(Os is "el8" on 2 slots, "el7" on 1 slot and undefined on 1; its Wanted is "el9")' in message


@pytest.mark.parametrize(
    ("disk", "figure"), [(2000 * 1024, "2000 MB"), (1_500_900, "1451 MB"), (77_611_012, "73 GB"), (100 * GIB, "100 GB")]
)
def test_a_figure_is_one_that_a_submit_file_takes_and_on_the_safe_side(disk, figure):
    job = job_on([slot("a", Disk=disk, TotalSlotDisk=disk)], RequestDisk=999 * GIB)
    assert job.message.endswith(f"Lower `request_disk` to {figure}.")


@pytest.mark.parametrize(
    ("code", "subcode", "words"),
    [(34, 102, "RequestMemory"), (34, 104, "RequestDisk"), (13, 2, "transfer_input_files")],
)
def test_a_hold_gets_the_advice_for_its_code(code, subcode, words):
    assert words in job_on([], JobStatus=5, HoldReason='"x"', HoldReasonCode=code, HoldReasonSubCode=subcode).message


@pytest.mark.parametrize(
    ("count", "free", "verdict", "usable"), [(3, 8, "matches", 6), (3, 4, "waiting", 0), (5, 8, "never", 0)]
)
def test_a_parallel_job_needs_all_of_its_dedicated_slots_at_once(count, free, verdict, usable):
    pool = [slot("a", Cpus=free, DedicatedScheduler='"DedicatedScheduler@submit"'), slot("b", 64)]
    analysis = analysed(pool, jobs(JobUniverse=11, MinHosts=count, RequestCpus=2))
    assert (analysis.job(0).verdict, analysis.job(0).reason) == (verdict, "parallel")
    assert analysis.capacity().usable_cores == usable


def test_a_schedds_job_is_not_refused_by_what_only_the_schedd_knows():
    job = job_on([], JobUniverse=12, Requirements='TARGET.Arch == "X86_64" && TARGET.Memory >= RequestMemory')
    assert job.message == "A local universe job needs no slot; its schedd starts it."


@pytest.mark.parametrize("wrap", ["({})", "({} && true)", "(false || {})"])
def test_requirements_in_150_parentheses_get_an_answer(wrap):
    text = "TARGET.Memory > 20000"
    for _ in range(150):
        text = wrap.format(text)
    assert job_on([slot("a"), slot("b", memory=32000)], Requirements=text).free_slots == 1
    assert job_on([slot("a")], Requirements=text).verdict == "never"


def test_a_job_without_requirements_is_unknown():
    assert job_on([slot("a")], Requirements="").verdict == "unknown"


def test_a_jobs_choice_of_site_is_blamed_after_what_keeps_it_from_that_site():
    chosen = "stringListMember(GLIDEIN_Site, TARGET.DESIRED_Sites)"
    pool = [slot("a", Start=chosen), slot("b", site="B", Start=f'{chosen} && Owner == "bob"')]
    assert job_on(pool, DESIRED_Sites='"B"').message.startswith("At B, the nodes' own START refuses it, by `Owner ==")
