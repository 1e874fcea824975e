"""The Slurm files, on a real slurmctld and under Lua 5.1."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from poolpolicy.core.publishing.header import POOL, read_header
from sites.policy.pool import QosPolicy
from sites.policy.who import Who
from sites.qos.slurm import check_slurm_files, slurm_files
from sites.qos.verdict import judge
from tests.bench.programs import require_program
from tests.bench.slurm import Cluster
from tests.sites.qos.table import sample_pool, truth_rows

USERS = ["someone", "cpuplus1", "gpuplus1", "hpcadmin", "longrunner"]
AWKWARD_USERS = ["a.b+c-d", "aXb+c-d", "_", "nil", "alice", "Alice", "alic", "bob", "bob@lab", "bob@elsewhere"]
UNLIMITED = 2**32 - 1

SITE_SCRIPT = """
package.path = "FOLDER/?.lua;" .. package.path
local qos = require "poolpolicy_qos"

function slurm_job_submit(job_desc, part_list, submit_uid)
    qos.setup_parameters{time_limit = job_desc.time_limit, user_netid = job_desc.user_name, gpu_job = false}
    local valid, message = qos.qos_is_valid(job_desc.qos or qos.assign_qos())
    if valid then return slurm.SUCCESS end
    slurm.log_user("%s", message)
    return slurm.ERROR
end

function slurm_job_modify() return slurm.SUCCESS end
"""


def script(**fields):
    return slurm_files(sample_pool(**fields), 1)["slurm"]


@pytest.fixture(scope="module")
def running_cluster():
    with Cluster(script(), USERS + AWKWARD_USERS) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.install(script())
    return running_cluster


@pytest.fixture
def lua(tmp_path):
    """Runs a program with the module loaded as `qos`, and gives the lines that it prints."""
    interpreter = require_program("lua5.1", "Run: sudo apt-get install lua5.1")

    def run(program, **fields):
        (tmp_path / "poolpolicy_qos.lua").write_text(slurm_files(sample_pool(**fields), 1)["slurm-module"])
        (tmp_path / "job_submit.lua").write_text(script(**fields))
        program = f'local qos = require "poolpolicy_qos"\n{program}'
        result = subprocess.run([interpreter, "-"], input=program, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run


def class_of(cluster, job_id):
    noted = re.fullmatch(r"poolpolicy_qos=(.+),[cg]pu", cluster.job(job_id).get("AdminComment", ""))
    return noted and noted[1]


def literal(value):
    return "nil" if value is None else json.dumps(value)


def reference(row, **changes):
    return judge(sample_pool(), **{field: row[field] for field in ("user", "gpu", "minutes", "qos")} | changes)


def test_slurmctld_agrees_with_the_truth_table(cluster):
    rows = [row for row in truth_rows() if row["user"]]
    if os.environ.get("POOLPOLICY_TEST_FULL") != "1":
        rows = random.Random(7).sample(rows, 150)
    for row in rows:
        expected = (row["reason"], row["expected_qos"])
        if row["minutes"] == 0:
            verdict = reference(row, minutes=UNLIMITED)
            expected = (verdict.reason, verdict.qos)
        options = ["--gres=gpu:1"] if row["gpu"] else []
        options += [f"--time={row['minutes']}"] if row["minutes"] is not None else []
        options += [f"--qos={row['qos']}"] if row["qos"] else []

        result = cluster.sbatch(row["user"], *options)

        if result.returncode == 0:
            assert (None, class_of(cluster, result.stdout.strip())) == expected, row
        else:
            assert re.findall(r"refused a job from uid \d+ \((\w+)\)", cluster.log())[-1] == expected[0], row
            assert row["minutes"] == 0 or reference(row).message in result.stderr, row
    print(f"{len(rows)} rows agree")


def test_a_refusal_says_what_would_be_accepted(cluster):
    assert (
        "Class cpu48 takes up to 48 h, and this is a CPU job of 3 d. It would be accepted in cpu168."
        in cluster.sbatch("someone", "--qos=cpu48", "--time=3-0").stderr
    )
    assert (
        "CPU job of unlimited time. Such a job may use cpu48 (up to 48 h), cpu168 (over 48 h and up to 7 d)."
        in cluster.sbatch("someone", "--time=0").stderr
    )


def test_a_job_without_a_time_is_limited_to_the_default(cluster):
    cluster.install(script(default_minutes=3000))
    job = cluster.submit("someone")
    assert (cluster.job(job)["TimeLimit"], class_of(cluster, job)) == ("2-02:00:00", "cpu168")


LIMITS = [
    ("-p short", "00:20:00", "cpu48"),
    ("-p long", "4-00:00:00", "cpu168"),
    ("-p tiny", "00:30:00", "cpu48"),
    ("-p long,short", "4-00:00:00", "cpu168"),
    ("-p short,long", "00:20:00", "cpu48"),
    ("-p main,tiny", "00:30:00", "cpu48"),
    ("-p long --time=5", "00:05:00", "cpu48"),
    ("--time-min=120", "02:00:00", "cpu48"),
    ("--time-min=3-0", "3-00:00:00", "cpu168"),
    ("--time-min=10", "01:00:00", "cpu48"),
    ("-p long --time-min=120", "4-00:00:00", "cpu168"),
]


@pytest.mark.parametrize(("options", "limit", "expected"), LIMITS)
def test_a_job_without_a_time_gets_that_of_its_partition_in_the_class_that_takes_it(cluster, options, limit, expected):
    cluster.install(script(default_minutes=60))
    job = cluster.submit("someone", *options.split())
    assert (cluster.job(job)["TimeLimit"], class_of(cluster, job)) == (limit, expected)


@pytest.mark.parametrize("partitions", ["long,short", "short,long"])
def test_of_several_partitions_the_default_time_is_the_one_that_slurm_would_take(cluster, partitions):
    ours = cluster.submit("someone", "-p", partitions)
    cluster.install(script(classes=()))
    assert cluster.job(ours)["TimeLimit"] == cluster.job(cluster.submit("someone", "-p", partitions))["TimeLimit"]


def test_a_job_in_a_reservation_gets_the_default_time_of_its_partition(cluster):
    details = ["starttime=now+1days", "duration=9-0", "users=someone", "nodes=node", "partition=long", "flags=maint"]
    assert cluster.run("scontrol", "create", "reservation", "reservation=course", *details).returncode == 0
    assert cluster.job(cluster.submit("someone", "--reservation=course"))["TimeLimit"] == "4-00:00:00"


def test_a_list_of_classes_is_accepted_only_if_each_of_them_accepts_the_job(cluster):
    job = cluster.submit("cpuplus1", "--qos=CPUplus,cpu48", "--time=60")
    assert class_of(cluster, job) == "cpuplus+cpu48"

    for names, words in {"cpu48,sysadm": "not on the list", "cpu168,cpu48": "Class cpu168", ",": "no class"}.items():
        assert words in cluster.sbatch("cpuplus1", f"--qos={names}", "--time=60").stderr
        assert cluster.update("cpuplus1", job, f"QOS={names}").returncode != 0
    assert cluster.update("root", job, "TimeLimit=3-0").returncode != 0
    assert cluster.update("root", job, "TimeLimit=2-0").returncode == 0


def test_an_update_is_judged_by_all_of_a_jobs_classes_though_slurm_shows_one(lua):
    program = """
        slurm = {SUCCESS = 0, ESLURM_INVALID_TIME_LIMIT = 1, log_info = function() end, log_user = function() end}
        dofile("job_submit.lua")
        local job = {user_name = "cpuplus1", qos = "CPUplus,cpu48", time_limit = 60}
        slurm_job_submit(job, {}, 5)
        print(job.qos)
        local queued = {user_id = 5, qos = "cpuplus", time_limit = 60, admin_comment = job.admin_comment}
        for _, minutes in ipairs{30, 4320} do
            print(slurm_job_modify({user_id = 5, user_name = "cpuplus1", time_limit = minutes}, queued, {}, 5))
        end
    """
    assert lua(program) == ["cpuplus,cpu48", "0", "1"]


def test_an_exclusive_job_cannot_be_moved_onto_gpus_in_a_cpu_class(cluster):
    exclusive, shared = cluster.submit("someone", "-p", "cpus", "--exclusive"), cluster.submit("someone", "-p", "cpus")

    assert cluster.update("someone", exclusive, "Partition=main").returncode != 0
    assert cluster.update("someone", shared, "Partition=whole").returncode != 0

    assert cluster.update("someone", shared, "Partition=main").returncode == 0
    assert cluster.update("someone", exclusive, "Partition=main", "QOS=gpu48").returncode == 0


def test_slurm_conf_is_found_beside_the_script_and_a_node_that_it_lacks_may_have_gpus(lua, tmp_path, monkeypatch):
    monkeypatch.delenv("SLURM_CONF", raising=False)
    (tmp_path / "slurm.conf").write_text("GresTypes=gpu\nNodeName=cpu[1-2]\n")
    program = """
        slurm = {SUCCESS = 0}
        dofile("./job_submit.lua")
        for _, nodes in ipairs{"cpu[1-2]", "cpu[1-3]"} do
            local job = {user_name = "someone", shared = 0}
            slurm_job_submit(job, {main = {flag_default = 1, nodes = nodes}}, 1)
            print(job.qos)
        end
    """
    assert lua(program) == ["cpu48", "gpu48"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--exclusive", "gpu48"),
        ("--exclusive -p mixed", "gpu48"),
        ("--exclusive -p cpus,main", "gpu48"),
        ("-p whole", "gpu48"),
        ("--exclusive -p cpus", "cpu48"),
        ("--exclusive=user", "cpu48"),
        ("--gres=gpu", "gpu48"),
        ("--gres=gpu:a100:2", "gpu48"),
        ("--gres=gpu:a100", "gpu48"),
        ("--gres=gpuish:1,gpu:1", "gpu48"),
        ("--gres=shard:1", "gpu48"),
        ("--gpus=1", "gpu48"),
        ("--gpus=a100:1", "gpu48"),
        ("--gpus-per-node=1", "gpu48"),
        ("--gpus-per-socket=1 --sockets-per-node=1", "gpu48"),
        ("--gpus-per-task=1 --ntasks=1", "gpu48"),
        ("--ntasks-per-gpu=1 --ntasks=2", "gpu48"),
        ("--gres=gpu:0", "cpu48"),
        ("--gres=gpuish:1", "cpu48"),
        ("--gres=none", "cpu48"),
    ],
)
def test_every_way_to_ask_for_a_gpu_is_seen_and_remembered(cluster, options, expected):
    job = cluster.submit("someone", *options.split())
    assert class_of(cluster, job) == expected
    assert (cluster.update("someone", job, "QOS=cpu48").returncode == 0) == (expected == "cpu48")


def test_the_gpu_spellings_of_later_slurm_versions_are_seen(lua):
    program = """
        slurm = {SUCCESS = 0}
        dofile("job_submit.lua")
        for _, request in ipairs{"gres/gpu:2", "gres/gpu=1", "cpu=2,gres/gpu:a100=10", "gres/gpu=0", "cpu=2"} do
            local job = {user_name = "someone", tres_per_task = request}
            slurm_job_submit(job, {}, 1)
            print(job.qos)
        end
    """
    assert lua(program) == ["gpu48", "gpu48", "gpu48", "cpu48", "cpu48"]


@pytest.mark.parametrize("editor", ["someone", "root"])
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("TimeLimit=2881", "time_out_of_range"),
        ("TimeLimit=+2880", "time_out_of_range"),
        ("TimeLimit=UNLIMITED", "time_out_of_range"),
        ("TimeLimit=0", "time_out_of_range"),
        ("EndTime=now+9days", "end_time"),
        ("QOS=cpu168", "time_out_of_range"),
        ("QOS=sysadm", "not_authorized"),
        ("QOS=SYSADM", "not_authorized"),
        ("QOS=gpu48", "wrong_kind"),
        ("QOS=normal", "unknown_qos"),
        ("Gres=gpu:1", "wrong_kind"),
        ("TresPerJob=gres:gpu:1", "wrong_kind"),
        ("TresPerNode=gres:gpu:1", "wrong_kind"),
        ("TresPerSocket=gres:gpu:1", "wrong_kind"),
        ("TresPerTask=gres:gpu:1", "wrong_kind"),
    ],
)
def test_scontrol_gets_no_job_past_its_class(cluster, editor, change, reason):
    job = cluster.submit("someone", "--time=60")
    before, logged = cluster.job(job), len(cluster.log())

    assert cluster.update(editor, job, change).returncode != 0

    assert f"({reason})" in cluster.log()[logged:]
    assert cluster.job(job) == before


def test_a_user_cannot_rewrite_the_noted_class(cluster):
    job = cluster.submit("someone", "--time=60")
    cluster.update("someone", job, "AdminComment=poolpolicy_qos=sysadm,cpu")
    assert class_of(cluster, job) == "cpu48"


def test_updates_that_a_class_accepts_go_through(cluster):
    job = cluster.submit("longrunner", "--time=30-0", "--qos=cpu365")
    for editor, changes, expected in [
        ("longrunner", ["TimeLimit=20-0"], "20-00:00:00"),
        ("root", ["TimeLimit=40-0"], "40-00:00:00"),
        ("longrunner", ["TimeLimit=60", "QOS=cpu48"], "01:00:00"),
        ("longrunner", ["Gres=gpu:1", "QOS=gpu48"], "01:00:00"),
    ]:
        assert cluster.update(editor, job, *changes).returncode == 0
        assert cluster.job(job)["TimeLimit"] == expected
    assert cluster.job(job)["TresPerNode"].endswith("gpu:1")


def test_a_job_from_before_the_policy_can_still_be_released(cluster):
    cluster.install(script(classes=()))
    job = cluster.submit("someone", "--time=0")
    cluster.install(script())
    assert cluster.run("scontrol", "release", job, user="someone").returncode == 0


def test_an_update_is_judged_as_the_owner_even_if_the_request_names_another_user(lua):
    program = """
        slurm = {SUCCESS = 0, ESLURM_ACCESS_DENIED = 1, log_info = function() end}
        function slurm.log_user(...) print(string.format(...)) end
        dofile("job_submit.lua")
        local request = {user_id = 5, user_name = "hpcadmin", qos = "sysadm", time_limit = 5}
        print(slurm_job_modify(request, {user_id = 0}, {}, 5))
    """
    assert lua(program) == ["root is not on the list of class sysadm. It would be accepted in cpu48.", "1"]


def test_only_root_moves_a_job_from_a_stored_qos_to_a_class_that_does_not_fit_it_yet(lua):
    program = """
        slurm = {SUCCESS = 0, ESLURM_INVALID_TIME_LIMIT = 1, log_info = function() end, log_user = function() end}
        dofile("job_submit.lua")
        for _, editor in ipairs{5, 0} do
            local request = {user_id = 5, user_name = "someone", qos = "cpu48", time_limit = 60}
            print(slurm_job_modify(request, {user_id = 5, qos = "cpu168", time_limit = 4320}, {}, editor))
        end
    """
    assert lua(program) == ["1", "0"]


def test_report_mode_logs_and_changes_nothing(cluster):
    cluster.install(script(qos_mode="report"))
    logged = len(cluster.log())

    plain, forbidden = cluster.submit("someone"), cluster.submit("someone", "--qos=sysadm", "--time=60")

    assert (cluster.job(plain)["TimeLimit"], class_of(cluster, plain)) == ("UNLIMITED", None)
    assert cluster.update("root", forbidden, "TimeLimit=99-0").returncode == 0
    log = cluster.log()[logged:]
    assert "would put a job of someone in class cpu48" in log
    assert re.search(r"would refuse a job .*someone is not on the list of class sysadm", log)
    assert re.search(r"would refuse an update .*CPU job of 99 d", log)


def test_without_classes_nothing_is_restricted(cluster, lua):
    cluster.install(script(classes=()))
    job = cluster.submit("someone", "--qos=anything")
    assert cluster.job(job)["TimeLimit"] == "UNLIMITED"
    assert cluster.update("someone", job, "Gres=gpu:1", "QOS=other").returncode == 0
    assert lua("print(qos.assign_qos(), qos.qos_is_valid(nil), qos.enforcing)", classes=()) == ["nil\ttrue\tfalse"]


@pytest.mark.parametrize("mode", ["enforce", "report"])
def test_a_runtime_error_refuses_only_when_enforcing(cluster, mode):
    job = cluster.submit("someone", "--time=60")
    cluster.install(script(qos_mode=mode).replace("max = 2880", "max = nil"))

    submission, update = cluster.sbatch("someone"), cluster.update("someone", job, "TimeLimit=5")

    assert [submission.returncode != 0, update.returncode != 0] == [mode == "enforce"] * 2
    assert ("The QoS check failed" in submission.stderr) == (mode == "enforce")


@pytest.mark.parametrize("name", ["end", "0", "A.b-C_", "x--", "n" * 64])
def test_awkward_class_names_work_in_any_case(cluster, name):
    cluster.install(script(classes=(QosPolicy(name, "any", 0, 60, automatic=True),)))
    for options in ([], [f"--qos={name.swapcase()}"]):
        job = cluster.submit("someone", *options)
        assert cluster.update("root", job, "TimeLimit=60").returncode == 0
        assert class_of(cluster, job) == name


def test_a_list_admits_exactly_the_accounts_that_it_names(cluster):
    users = Who.of("a.b+c-d", "_", "nil", "alice", "bob@lab")
    cluster.install(script(classes=(QosPolicy("few", "any", 0, 60, users, automatic=True),)))
    assert tuple(user for user in AWKWARD_USERS if cluster.sbatch(user).returncode == 0) == users.members


def test_a_name_of_any_domain_or_of_the_home_domains_admits_that_account(cluster):
    users = Who.of("alice@*", "bob").at_home(("lab",))
    files = slurm_files(sample_pool(classes=(QosPolicy("few", "any", 0, 60, users, automatic=True),)), 1)
    check_slurm_files(files)
    cluster.install(files["slurm"])
    assert [cluster.sbatch(user).returncode == 0 for user in ("alice", "bob", "alic")] == [True, True, False]
    assert "modify user where name=alice,bob set" in files["sacctmgr"]


def test_a_requested_class_name_stays_text(cluster):
    assert 'There is no class %s%n"]].' in cluster.sbatch("someone", '--qos=%s%n"]]').stderr


def test_a_hundred_classes_of_ten_thousand_users_load(cluster):
    classes = tuple(
        QosPolicy(f"c{number}", "any", 0, 60, Who.of(*(f"u{number}.{user}" for user in range(9_999)), "alice"))
        for number in range(100)
    )
    files = slurm_files(sample_pool(classes=classes), 1)
    check_slurm_files(files)
    cluster.install(files["slurm"])
    assert class_of(cluster, cluster.submit("alice", "--qos=c99")) == "c99"
    assert "bob is not on the list of class c99." in cluster.sbatch("bob", "--qos=c99").stderr


def test_the_module_agrees_with_every_row_of_the_truth_table(lua):
    rows = truth_rows()
    program = """
        local function check(user, gpu, minutes, name)
            qos.setup_parameters{time_limit = minutes, user_netid = user, gpu_job = gpu}
            name = name or qos.assign_qos()
            local valid, message, reason = qos.qos_is_valid(name)
            print(valid, name, reason, message)
        end
    """
    for row in rows:
        program += f"check({', '.join(literal(row[field]) for field in ('user', 'gpu', 'minutes', 'qos'))})\n"
    assert [line.split("\t") for line in lua(program)] == [
        [
            literal(row["accepted"]),
            row["expected_qos"] or "nil",
            row["reason"] or "nil",
            "nil" if row["accepted"] else reference(row).message,
        ]
        for row in rows
    ]


@pytest.mark.parametrize(
    ("parameters", "printed"),
    [
        ('{user_netid = "someone", gpu_job = 0, time_limit = "3000"}', "cpu168\ttrue"),
        ('{user_netid = "someone", gpu_job = 2, time_limit = 4294967294}', "gpu48\ttrue"),
        ('{user_netid = "someone", time_limit = "long"}', "nil\tfalse"),
        ("{user_netid = 1000}", "nil\tfalse"),
        ("nil", "nil\tfalse"),
    ],
)
def test_the_module_takes_loose_parameters_and_refuses_bad_ones(lua, parameters, printed):
    program = f"qos.setup_parameters({parameters}) print(qos.assign_qos(), (qos.qos_is_valid(qos.assign_qos())))"
    assert lua(program) == [printed]


@pytest.mark.parametrize("mode", ["enforce", "report"])
def test_a_sites_own_script_can_require_the_module(cluster, mode):
    (cluster.folder / "poolpolicy_qos.lua").write_text(slurm_files(sample_pool(qos_mode=mode), 1)["slurm-module"])
    cluster.install(SITE_SCRIPT.replace("FOLDER", str(cluster.folder)))
    logged = len(cluster.log())

    cluster.submit("someone")
    result = cluster.sbatch("someone", "--qos=knl")

    assert (result.returncode == 0) == (mode == "report")
    assert "someone is not on the list of class knl" in (cluster.log()[logged:] if mode == "report" else result.stderr)


def test_the_documented_script_gives_a_job_the_limit_and_class_that_ours_does(cluster):
    module = slurm_files(sample_pool(default_minutes=60), 1)["slurm-module"]
    (cluster.folder / "poolpolicy_qos.lua").write_text(module)
    page = (Path(__file__).parents[3] / "docs/qos-slurm.md").read_text()
    example = re.search(r"```lua\n(.*?)```", page, re.DOTALL)[1].replace("/etc/slurm", str(cluster.folder))
    cluster.install(f"{example}\nfunction slurm_job_modify() return slurm.SUCCESS end")

    for options, limit, expected in LIMITS:
        job = cluster.submit("someone", f"--qos={expected}", *options.split())
        assert cluster.job(job)["TimeLimit"] == limit, options
    assert "takes only CPU jobs" in cluster.sbatch("someone", "--exclusive", "--qos=cpu48").stderr
    assert "not on the list" in cluster.sbatch("someone", "--qos=cpu48,sysadm").stderr
    cluster.submit("cpuplus1", "--qos=cpu48,cpuplus")


def test_in_report_mode_the_sacctmgr_file_only_adds_classes():
    lines = slurm_files(sample_pool(qos_mode="report"), 1)["sacctmgr"].splitlines()
    assert [line.split()[2] for line in lines if line and not line.startswith("#")] == ["add"] * 9


@pytest.mark.parametrize("fields", [{}, {"qos_mode": "report"}, {"classes": ()}])
def test_rendered_files_pass_the_check_and_carry_their_revision(fields):
    files = slurm_files(sample_pool(**fields), 12)
    check_slurm_files(files)
    assert [read_header(text) for text in files.values()] == [(POOL, 12)] * 3


@pytest.mark.parametrize("name", ['a"b', "a\nb", "a\n", "a\\", "a b", "$(a)", "a;b", "é", ""])
def test_a_name_that_could_break_out_is_never_rendered(name):
    with pytest.raises(ValueError, match="cannot name a class"):
        script(classes=(QosPolicy(name, "any", 0, 60),))
    with pytest.raises(ValueError, match="is no user name"):
        script(classes=(QosPolicy("fine", "any", 0, 60, Who.of(name)),))


@pytest.mark.parametrize(
    ("key", "old", "new", "message"),
    [
        ("slurm", "PoolPolicy channel", "", "lacks its header"),
        ("slurm", '"cpu48"', '"cpu"48"', "table of classes"),
        ("slurm-module", "return module\n", "", "cut short"),
        ("sacctmgr", "name=cpu48", "name=cpu48;true", "Line 6"),
    ],
)
def test_the_check_refuses_a_damaged_file(key, old, new, message):
    files = slurm_files(sample_pool(), 1)
    with pytest.raises(ValueError, match=message):
        check_slurm_files(files | {key: files[key].replace(old, new)})
