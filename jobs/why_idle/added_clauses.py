"""Clauses that condor_submit adds to a job's Requirements, and the submit commands behind them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from jobs.why_idle.what_if import references
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.units import listed

# Takes an attribute's name, and gives its expression or "".
Attributes = Callable[[str], str]


@dataclass(frozen=True)
class Added:
    """`lacking` is what the nodes do not have, and `remedy` what the user can do without an admin."""

    command: str
    lacking: str
    remedy: str


_CONTAINERS = "a working Apptainer or Docker"
# By the slot's attribute: the job's attribute that shows the command was given, the command, and what a node needs.
_FEATURES = {
    "hascontainer": ("ContainerImage", "container_image", _CONTAINERS),
    "hasdockerurl": ("ContainerImage", "container_image", f"{_CONTAINERS} that can pull docker:// images"),
    "hassif": ("ContainerImage", "container_image", "a working Apptainer for .sif images"),
    "hassandboximage": ("ContainerImage", "container_image", "a working Apptainer for unpacked images"),
    "hasdocker": ("DockerImage", "docker_image", "a working Docker"),
    "dockernetworks": ("DockerNetworkType", "docker_network_type", "that network in DOCKER_NETWORKS"),
    "hastdp": ("ToolDaemonCmd", "tool_daemon_cmd", "support for tool daemons"),
    "hasencryptexecutedirectory": ("EncryptExecuteDirectory", "encrypt_execute_directory", "encrypted scratch folders"),
    "hasjobdeferral": ("DeferralTime", "deferral_time", "support for deferred jobs"),
    "hasselfcheckpointtransfers": ("WantFTOnCheckpoint", "checkpoint_exit_code", "support for checkpoint transfers"),
    "hascommonfilestransfer": ("RequireCommonFilesTransfer", "+RequireCommonFilesTransfer", "common file transfer"),
    "cudamaxsupportedversion": ("CUDAVersion", "cuda_version", "a GPU driver for that version of CUDA"),
    "hasjobtransferplugins": ("TransferPlugins", "transfer_plugins", "support for a job's own transfer plugins"),
}
_UNIVERSES = {"10": ("java", "hasjava", "Java"), "13": ("vm", r"hasvm|vm_\w+", "a fitting hypervisor")}
_ENCRYPTION = {
    f"{prefix}Encrypt{way}Files": f"{prefix.lower()}{'_' * bool(prefix)}encrypt_{way.lower()}_files"
    for prefix in ("", "Dont")
    for way in ("Input", "Output")
}
_NEEDING_8_9_7 = {"TransferCheckpoint": "transfer_checkpoint_files", "PreserveRelativePaths": "preserve_relative_paths"}
_URL_COMMANDS = {
    "TransferInput": "transfer_input_files",
    "OutputDestination": "output_destination",
    "TransferOutputRemaps": "transfer_output_remaps",
}
_PLUGIN = re.compile(r'stringListIMember\(\s*"([\w+.-]+)"\s*,\s*TARGET\.HasFileTransferPluginMethods', re.IGNORECASE)
_PLATFORM = re.compile(r'TARGET\.(Arch|OpSys) == "(\w+)"')


def added_by_submit(clause: str, job: Attributes, slot: Attributes) -> Added | None:
    """Returns None for a clause that the user wrote. `slot` is one on which it fails."""
    names = [name for scope, name, _ in references(clause) if scope == "target"]
    if platform := _PLATFORM.fullmatch(clause):
        return _platform(platform, job, slot)
    if (text := re.fullmatch(r"regexp\(Request(\w+),\s*TARGET\.\1\)", clause)) and job(f"Request{text[1]}"):
        return _without(f"request_{text[1].lower()}", f"a {text[1]} that fits it")
    universe, pattern, needed = _UNIVERSES.get(job("JobUniverse"), ("", "(?!)", ""))
    if any(re.fullmatch(pattern, name) for name in names):
        return Added(f"universe = {universe}", needed, "submit it in the vanilla universe")
    for name in names:
        trigger, command, needed = _FEATURES.get(name, ("", "", ""))
        if job(trigger) and not (name == "hasjobtransferplugins" and slot(name) == "true"):
            return _without(command, needed)
        if trigger == "ContainerImage" and job("DockerImage"):
            return _without("docker_image", needed)
    return _file_transfer(clause, names, job, slot)


def _without(command: str, lacking: str) -> Added:
    return Added(command, lacking, f"remove `{command}`")


def _platform(clause: re.Match[str], job: Attributes, slot: Attributes) -> Added | None:
    """A user's own requirements come first, so only the submit host's platform tells an added Arch from theirs."""
    name, value = clause.groups()
    place = _top_level(job("Requirements")).get(clause[0])
    if place is None or (place == 0 and (name == "OpSys" or value.lower() not in job("CondorPlatform").lower())):
        return None
    wanted = f"TARGET.{name} == {slot(name)}" if string_of(slot(name)) else f"TARGET.{name} =?= undefined"
    remedy = f"add `{wanted}` to `requirements` (if the program runs there)"
    return Added(
        "requirements", f"the submit host's {name}, which is the default where `requirements` names none", remedy
    )


@lru_cache(maxsize=1024)
def _top_level(requirements: str) -> dict[str, int]:
    return {syntax.unwrap(node).text: place for place, node in enumerate(syntax.parse(requirements).children)}


def _file_transfer(clause: str, names: list[str], job: Attributes, slot: Attributes) -> Added | None:
    offered = string_of(slot("HasFileTransferPluginMethods")).lower().replace(",", " ").split()
    schemes = [scheme for scheme in _PLUGIN.findall(clause) if scheme.lower() not in offered]
    commands = [
        command
        for name, command in _URL_COMMANDS.items()
        if any(f"{scheme.lower()}://" in job(name).lower() for scheme in schemes)
    ]
    if commands:
        addresses = listed([f"{scheme}://" for scheme in schemes])
        remedy = f"take the {addresses} addresses out of {listed([f'`{each}`' for each in commands])}"
        return Added(commands[0], f"a transfer plugin for {listed(schemes)} (FILETRANSFER_PLUGINS)", remedy)
    if "hasperfileencryption" in names and slot("HasPerFileEncryption") != "true":
        return next(
            (_without(command, "per-file encryption") for name, command in _ENCRYPTION.items() if job(name)), None
        )
    if names == ["condorversion"] and '"8.9.7"' in clause:
        command = next((command for name, command in _NEEDING_8_9_7.items() if job(name)), "when_to_transfer_output")
        return _without(command, "HTCondor 8.9.7 or later")
    mode = string_of(job("ShouldTransferFiles")).upper()
    if names == ["filesystemdomain"] and "MY.FileSystemDomain" in clause and mode == "NO":
        return Added("should_transfer_files = NO", "the submit host's file system", "set `should_transfer_files = YES`")
    if "hasfiletransfer" in names and mode in ("YES", "IF_NEEDED") and slot("HasFileTransfer") != "true":
        return Added("should_transfer_files", "file transfer", "ask an admin to turn on file transfer on the nodes")
    return None
