"""The command line: its commands and their options."""

import argparse
import re
import sys
from pathlib import Path

from poolpolicy.core.environment import SettingError, is_collector, read_environment
from poolpolicy.core.web.inert_text import inert
from poolpolicy.management import dispatch
from poolpolicy.management.errors import CommandFailed

ROLES = ["admin", "coordinator", "viewer", "user"]
PASSED_THROUGH = {"test": dispatch.run_tests, "django": dispatch.run_django}


def main() -> None:
    arguments = sys.argv[1:]
    try:
        # argparse would claim options that belong to the program behind these commands.
        if arguments and arguments[0] in PASSED_THROUGH:
            PASSED_THROUGH[arguments[0]](arguments[1:])
        else:
            options = build_parser().parse_args(arguments or ["--help"])
            read_environment()
            options.run(options)
    except (CommandFailed, SettingError) as failure:
        sys.exit(inert(str(failure)))
    except KeyboardInterrupt:
        sys.exit(130)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="poolpolicy", description="Central policy for HTCondor and glidein pools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    doctor = commands.add_parser("doctor", help="check a pool's answers, permissions and config; needs no server")
    doctor.add_argument("--json", action="store_true", help="print the report as JSON")
    doctor.set_defaults(run=dispatch.run_doctor)

    up = commands.add_parser("up", help="run the server on 127.0.0.1 until interrupted")
    up.add_argument("--port", type=port_number, default=8000, help="default: 8000; 0 takes any free port")
    pool = up.add_mutually_exclusive_group()
    for connects in (pool, doctor):
        connects.add_argument(
            "--collector",
            type=collector_addresses,
            action="extend",
            metavar="HOST[:PORT]",
            help="the pool's collector; may be repeated (default: the one in this machine's HTCondor config)",
        )
    pool.add_argument("--demo", action="store_true", help="serve a sample pool, kept apart from real state")
    up.add_argument("--read-only", action="store_true", help="deliver nothing, and send the pool no command")
    up.set_defaults(run=dispatch.run_up)

    for name, secret in [("token", "API token"), ("password", "random password")]:
        command = commands.add_parser(name, help=f"print a new {secret}, creating the user if need be")
        command.add_argument("user", metavar="USER")
        command.add_argument("--role", choices=ROLES, help="needed for a new account; it never changes a role")
        command.add_argument("--demo", action="store_true", help="for the demo's server")
        command.set_defaults(run=dispatch.run_credentials, secret=name)

    backup = commands.add_parser("backup", help="copy the database to a new file; the server may be running")
    backup.set_defaults(run=dispatch.run_backup)
    restore = commands.add_parser("restore", help="replace the database with a backup; the server must be stopped")
    restore.set_defaults(run=dispatch.run_restore)
    for command in (backup, restore):
        command.add_argument("file", type=Path, metavar="FILE")
    confirm = commands.add_parser("confirm", help="list or unlock the accounts and tokens that a restore locked")
    chosen = confirm.add_mutually_exclusive_group()
    chosen.add_argument("names", nargs="*", default=[], metavar="NAME", help="an account, or how a token starts")
    chosen.add_argument("--all", action="store_true", help="unlock every one")
    confirm.set_defaults(run=dispatch.run_confirm)

    export = commands.add_parser("export", help="print every draft as one YAML file")
    export.add_argument("--published", action="store_true", help="print what is in force, in place of the drafts")
    export.set_defaults(run=dispatch.run_export)
    apply = commands.add_parser("apply", help="bring the drafts to what a YAML file says; publishes nothing")
    apply.add_argument("file", metavar="FILE", help="- is standard input")
    apply.add_argument("--dry-run", action="store_true", help="print the difference, and save nothing")
    apply.add_argument("--preview", action="store_true", help="with --dry-run: its effect on the queue, as Markdown")
    apply.add_argument("--prune", action="store_true", help="delete what a section of the file leaves out")
    apply.add_argument("--force", action="store_true", help="go ahead even if that sets back someone's change")
    apply.add_argument("--reason", default="", help="for the audit log")
    apply.set_defaults(run=dispatch.run_apply)
    publish = commands.add_parser("publish", help="publish every draft that differs from what is published, or none")
    publish.add_argument("--all-pending", action="store_true", required=True, help="every such site, and the pool")
    publish.add_argument("--reason", default="", help="for the history and the audit log")
    publish.add_argument("--dry-run", action="store_true", help="print the preview and its digest, and publish nothing")
    publish.add_argument("--digest", help="from a preview; publish only if that is still what would go out")
    publish.add_argument("--accept-obstacles", action="store_true", help="go ahead even if that brings an obstacle")
    publish.set_defaults(run=dispatch.run_publish)
    factory = commands.add_parser(
        "import-factory", help="add drafts of a GlideinWMS factory's sites; publishes nothing"
    )
    factory.add_argument("files", nargs="+", metavar="FILE", help="factory XML; - is standard input")
    factory.add_argument("--vo", default="", metavar="NAME", help="only entries that support it; several with commas")
    factory.add_argument("--dry-run", action="store_true", help="say what it would do, and store nothing")
    factory.set_defaults(run=dispatch.run_import)
    for command in (apply, publish, factory):
        command.add_argument(
            "--as",
            dest="account",
            metavar="ACCOUNT",
            help="act with its name and rights; default: an admin, named after the system user",
        )
    for command in (export, apply, publish, factory, backup, restore, confirm):
        command.add_argument("--demo", action="store_true", help="for the demo's server")

    serve = commands.add_parser("serve", help="run one service, on PostgreSQL and Redis")
    serve.add_argument("service", choices=["web", "poll", "tasks", "beat"])
    serve.add_argument("--host", default="127.0.0.1", help="for web; default: 127.0.0.1")
    serve.add_argument("--port", type=port_number, default=8000, help="for web; default: 8000")
    serve.add_argument("--processes", type=process_count, default=2, help="for web, 8 threads each; default: 2")
    serve.set_defaults(run=dispatch.run_serve)
    commands.add_parser("migrate", help="create or upgrade the database's tables").set_defaults(
        run=dispatch.run_migrate
    )

    explain = commands.add_parser("explain", help="say why each job in a dump is idle; needs no server")
    formats = "-long, -json or -xml; may be gzipped"
    explain.add_argument("--slots", type=Path, required=True, metavar="FILE", help=f"from condor_status {formats}")
    explain.add_argument("--jobs", type=Path, required=True, metavar="FILE", help=f"from condor_q {formats}")
    explain.add_argument("--accounting", type=Path, metavar="FILE", help="from condor_userprio -long, for quotas")
    explain.add_argument(
        "--schedds", type=Path, metavar="FILE", help="from condor_status -schedd -long, for their limits"
    )
    explain.add_argument("--now", type=epoch_seconds, metavar="EPOCH", help="default: the time of the dump")
    explain.add_argument("--json", action="store_true", help="print every job and the capacity as JSON")
    explain.set_defaults(run=dispatch.run_explain)

    why = commands.add_parser("why", help="ask the server at POOLPOLICY_SERVER, with POOLPOLICY_TOKEN, about one job")
    why.add_argument("job_id", metavar="JOB_ID", help="such as 12.0")
    why.add_argument("--schedd", default="", metavar="NAME", help="needed only where several schedds have that id")
    why.set_defaults(run=dispatch.run_why)

    reference = commands.add_parser("reference", help="print every setting, command, metric and reason, as Markdown")
    reference.set_defaults(run=dispatch.run_reference, commands=commands)

    commands.add_parser("test", help="run the tests; --fast needs no daemon, and other arguments go to pytest")
    commands.add_parser("django", help="run one of Django's own commands, such as check")
    return parser


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port. Give a number up to 65535.")
    return int(text)


def process_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 64:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 64.")
    return int(text)


def epoch_seconds(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}(\.[0-9]*)?", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time in seconds since 1970, as `date +%s` prints it.")
    return int(float(text))


def collector_addresses(text: str) -> list[str]:
    addresses = text.replace(",", " ").split() or [text]
    for address in addresses:
        if not is_collector(address):
            raise argparse.ArgumentTypeError(f"{address!r} is not HOST or HOST:PORT, such as cm.example.org:9618.")
    return addresses
