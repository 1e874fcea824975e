"""What the commands print, and what they refuse."""

import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.bench.ports import reserve_port


def refusal(result):
    assert result.returncode != 0
    assert result.stdout == ""
    assert "Traceback" not in result.stderr
    return result.stderr


def test_first_calls_from_any_folder_each_print_only_a_token(manage, tmp_path):
    (tmp_path / "jobs.py").write_text("raise SystemExit('shadowed')")

    with ThreadPoolExecutor() as threads:
        results = list(threads.map(lambda _: manage("token", "admin"), range(2)))

    for result in results:
        assert re.fullmatch(r"pp_\w+\n", result.stdout), result.stderr
    assert (tmp_path / "home" / "secret_key").stat().st_mode & 0o777 == 0o600
    assert "holds real state" in refusal(manage("up", "--demo", "--port", "0"))


def test_the_demo_keeps_apart_from_real_state(manage, tmp_path):
    closed = f"127.0.0.1:{reserve_port()}"
    real = {"DATABASE_URL": f"postgresql://{closed}/real", "REDIS_URL": f"redis://{closed}"}

    assert manage("password", "admin", "--demo", POOLPOLICY_HOME="", **real).returncode == 0

    (demo_home,) = (tmp_path / "state").iterdir()
    assert demo_home.name == "poolpolicy-demo"
    assert "Add --demo" in refusal(manage("token", "ops", POOLPOLICY_HOME=str(demo_home)))


def test_a_taken_port_is_named_before_any_state_is_made(manage, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"Port {port} is in use" in refusal(manage("up", "--port", str(port)))
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--port", "99999"], "not a port"),
        (["--collector", "http://127.0.0.1"], "not HOST or HOST:PORT"),
        (["--collector", ""], "not HOST or HOST:PORT"),
        (["--collector", "127.0.0.1", "--demo"], "not allowed with"),
    ],
)
def test_a_bad_argument_is_named(manage, arguments, cause):
    assert cause in refusal(manage("up", *arguments))


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("POOLPOLICY_POLL_SECONDS", "soon"),
        ("POOLPOLICY_READ_ONLY", "ture"),
        ("POOLPOLICY_REMEMBER_PILOTS_HOURS", "3d"),
        ("POOLPOLICY_QOS_ATTRIBUTE", "a-b"),
        ("DATABASE_URL", "postgresql://ops:hunter2#@127.0.0.1:{closed}/x"),
        ("POOLPOLICY_HOME", "/dev/null/home"),
        ("POOLPOLICY_HOME", "~no-such-user/home"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{closed}?colour=red"),
        ("DATABASE_URL", "mysql://127.0.0.1:{closed}/x"),
        ("DATABASE_URL", "postgresql://ops:hunter2@127.0.0.1:{closed}/x"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:{closed}"),
    ],
)
def test_a_bad_variable_is_named_and_its_password_is_not(manage, variable, value):
    message = refusal(manage("up", "--port", "0", **{variable: value.format(closed=reserve_port())}))

    assert variable in message
    assert "hunter2" not in message
    assert message.count("\n") == 1


@pytest.mark.parametrize("command", ["explain --slots s --jobs j", "token admin", "export", "migrate", "django check"])
def test_every_command_names_a_bad_setting_and_creates_nothing(manage, tmp_path, command):
    message = refusal(manage(*command.split(), POOLPOLICY_QOS_ATTRIBUTE="a-b"))

    assert message == "POOLPOLICY_QOS_ATTRIBUTE is 'a-b'. Set it to a ClassAd attribute name, such as QoS.\n"
    assert list(tmp_path.iterdir()) == []


def test_the_command_line_loads_no_django_until_a_command_needs_it():
    script = "import sys, poolpolicy.cli as cli; cli.build_parser(); print('django' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_test_command_takes_paths_relative_to_the_working_directory(manage, tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_fails(): assert 1 == 2")

    result = manage("test", "-q", "-p", "no:cacheprovider", "test_mine.py")

    assert result.returncode == 1
    assert "1 failed" in result.stdout
