"""Starts each command. Each imports what it needs, so that one which needs no Django pays for none."""

import argparse
import gc
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from poolpolicy.core.environment import read_environment
from poolpolicy.core.web.inert_text import inert
from poolpolicy.management.errors import CommandFailed


def run_doctor(options: argparse.Namespace) -> None:
    from poolpolicy.management.doctor import examine

    settings = read_environment()
    report = examine(options.collector or settings.collector, settings.site_attributes, settings.daemon_timeout_seconds)
    print(report.as_json() if options.json else report.as_text())
    if not report.collector:
        raise CommandFailed("No collector answered.")


def run_up(options: argparse.Namespace) -> None:
    from poolpolicy.management.up import up

    if options.collector:
        os.environ["POOLPOLICY_COLLECTOR"] = ",".join(options.collector)
    if options.read_only:
        os.environ["POOLPOLICY_READ_ONLY"] = "true"
    up(port=options.port, demo=options.demo)


def run_credentials(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    # Only the first account may start a new database, and a real one starts with an admin.
    is_first = options.role == "admin" or options.demo if options.role else options.user == "admin"
    prepare(demo=options.demo, create=is_first)
    from poolpolicy.management.credentials import new_password, new_token

    print((new_token if options.secret == "token" else new_password)(username=options.user, role=options.role))


def run_backup(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import check_home, set_up_django

    check_home(demo=options.demo, create=False)
    set_up_django(demo=options.demo)
    from poolpolicy.management.backups.commands import backup

    print(backup(options.file))


def run_restore(options: argparse.Namespace) -> None:
    from poolpolicy.management.backups.formats import engine_of
    from poolpolicy.management.startup import set_up_django

    engine = engine_of(options.file)
    set_up_django(demo=options.demo)
    from poolpolicy.management.backups.commands import restore

    print(inert(restore(options.file, engine=engine)))


def run_confirm(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    prepare(demo=options.demo)
    from poolpolicy.management.credentials import confirm_named

    print(confirm_named(names=options.names, everything=options.all))


def run_export(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    prepare(demo=options.demo)
    from poolpolicy.management.policy import export

    export(published=options.published)


def run_apply(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    prepare(demo=options.demo)
    from poolpolicy.management.policy import apply

    apply(**_chosen(options, "file", "dry_run", "preview", "prune", "force", "reason", "account"))


def run_publish(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    prepare(demo=options.demo)
    from poolpolicy.management.policy import publish

    publish(**_chosen(options, "reason", "dry_run", "digest", "accept_obstacles", "account"))


def run_import(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import prepare

    prepare(demo=options.demo)
    from poolpolicy.management.policy import import_files

    import_files(**_chosen(options, "files", "vo", "dry_run", "account"))


def _chosen(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def run_serve(options: argparse.Namespace) -> None:
    from poolpolicy.management.serve import serve

    serve(service=options.service, host=options.host, port=options.port, processes=options.processes)


def run_migrate(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import check_home, migrate, set_up_django

    check_home(demo=False, create=True)
    set_up_django(demo=False)
    migrate(create=True)
    print("The database is up to date.")


def run_explain(options: argparse.Namespace) -> None:
    # Starting numpy's thread pool costs time, and nothing here uses it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The tables hold millions of objects and no cycles, and each full collection would walk them all.
    gc.set_threshold(200_000, 50, 100)
    from jobs.explain import explain
    from poolpolicy.core.condor.ads.dumps import DumpError

    try:
        explain(
            slots_file=options.slots,
            jobs_file=options.jobs,
            accounting_file=options.accounting,
            schedds_file=options.schedds,
            now=options.now,
            as_json=options.json,
        )
        sys.stdout.flush()
    except DumpError as error:
        raise CommandFailed(str(error)) from None
    except BrokenPipeError:
        # The reader, such as head, has seen enough. A normal exit would try to flush again.
        os._exit(0)


def run_why(options: argparse.Namespace) -> None:
    from poolpolicy.management.why import why

    print(why(options.job_id, options.schedd))


def run_tests(arguments: list[str]) -> None:
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / "tests" / "settings.py").is_file():
        raise CommandFailed("The tests are not installed with the package. In a checkout, run: python3 manage.py test")
    # Tests of daemons mostly wait, so more of them run at once than a small machine has cores.
    if arguments in ([], ["--fast"], ["--long"]):
        arguments = [*arguments, "-n", "auto" if "--fast" in arguments else "4", "--dist", "loadfile"]
    # Outside the checkout, pytest would look for tests in the working directory.
    if Path.cwd() != checkout and not any(os.path.lexists(argument.partition("::")[0]) for argument in arguments):
        arguments = [*arguments, str(checkout / "tests")]
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", "-c", str(checkout / "pyproject.toml"), *arguments])


def run_django(arguments: list[str]) -> None:
    from django.core.management import execute_from_command_line

    from poolpolicy.management.startup import set_up_django

    set_up_django(demo=False)
    execute_from_command_line(["poolpolicy django", *arguments])


def run_reference(options: argparse.Namespace) -> None:
    from poolpolicy.management.startup import set_up_django

    # Loading the settings makes a home, and this command needs none.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["POOLPOLICY_HOME"] = folder
        set_up_django(demo=True)
        from poolpolicy.management.reference import reference

        print(reference(options.commands), end="")
