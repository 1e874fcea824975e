"""Reads files of the negotiator's accounting ads, and of schedds' ads."""

import re
from pathlib import Path

from poolpolicy.core.condor.ads.dumps import read_ads, reading, refuse_quoted_numbers
from poolpolicy.core.condor.ads.line_table import AdsError
from poolpolicy.core.condor.ads.table import AdTable, Mask

_ACCOUNTING_NUMBERS = ("Priority", "Ceiling", "EffectiveQuota", "WeightedResourcesUsed", "IsAccountingGroup")
_NUMBERED = re.compile(r"([A-Za-z]+)([0-9]+)")


def read_accounting(path: Path) -> AdTable:
    """Takes the collector's Accounting ads, and both forms that condor_userprio -long prints."""
    with reading(path, command := "condor_userprio -allusers -long"):
        ads = read_ads(path)
        refuse_quoted_numbers(ads, [f"{name}{number}" for name in _ACCOUNTING_NUMBERS for number in ("", "1")])
        if "NumSubmittors" in ads and "Name" not in ads:
            return _unfolded(ads)
        return _some(
            ads, ads.has("Name") & ads.has("Priority") & _is_of_type(ads, "", "accounting"), "accounting", command
        )


def read_schedds(path: Path) -> tuple[AdTable, AdTable]:
    """Returns the schedds' ads, and any user ads that condor_qusers -long has added to the file."""
    with reading(path, command := "condor_status -schedd -long"):
        ads = read_ads(path)
        refuse_quoted_numbers(ads, ["MaxJobsRunning", "TotalRunningJobs"])
        is_user = ads.has("User") & _is_of_type(ads, "owner", "user")
        is_schedd = ads.has("Name") & ~ads.has("State") & _is_of_type(ads, "", "scheduler")
        _some(ads, is_schedd | is_user, "schedd", command)
        return ads.where(is_schedd), ads.where(is_user)


def _unfolded(ads: AdTable) -> AdTable:
    """HTCondor 23 prints one ad, in which each submitter's attributes end in its number."""
    submitters: dict[tuple[int, str], dict[str, str]] = {}
    for row in range(len(ads)):
        for name, text in ads.ad(row).items():
            if numbered := _NUMBERED.fullmatch(name):
                submitters.setdefault((row, numbered[2]), {})[numbered[1]] = text
    return AdTable.from_ads(submitters.values())


def _is_of_type(ads: AdTable, *types: str) -> Mask:
    return ads.column("MyType").map(lambda text: text.strip('"').lower() in types, bool)


def _some(ads: AdTable, chosen: Mask, noun: str, command: str) -> AdTable:
    if len(ads) and not chosen.any():
        raise AdsError(f"It holds no {noun} ads. Dump them with {command}.")
    return ads.where(chosen)
