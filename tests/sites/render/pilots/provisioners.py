"""Real startds, configured in the order and by the means that each kind of pilot uses."""

import subprocess
import tempfile
from xml.etree import ElementTree

from tests.bench.pool import Pool

# Only parentheses keep our rules from binding to its second half.
OWN_START = 'TARGET.Pardoned =?= true || TARGET.Owner =!= "banned"'


def elements(xml):
    return ElementTree.fromstring(f"<forms>{xml}</forms>")


def after_hook(hook, variables, shell="/bin/sh"):
    """The environment of a start-up script that has sourced the hook."""
    with tempfile.TemporaryDirectory() as scratch:
        script = f"{hook}\n/usr/bin/env -0"
        ended = subprocess.run(
            [shell, "-eu"], input=script, env=variables, cwd=scratch, text=True, capture_output=True, check=True
        )
    return dict(entry.split("=", 1) for entry in ended.stdout.split("\0") if entry)


class PilotPool(Pool):
    def __init__(self, *args, **kwargs):
        self._variables, self._scripts = {}, []
        super().__init__(*args, **kwargs)

    def add_glideinwms(self, name, site, *, file="", entry="", frontend="", config="", gpus=0):
        """The pilot writes one config from the attributes that it is given. A config file is read after it."""
        macros = {"GLIDEIN_Entry_Start": "True", "GLIDEIN_Entry_Rank": "1", "GLIDECLIENT_Group_Start": "True"}
        published = []
        if site is not None:
            macros["GLIDEIN_Site"] = f'"{site}"'
            published.append("GLIDEIN_Site")
        for attr in elements(entry):
            value = attr.get("value")
            macros[attr.get("name")] = f'"{value}"' if attr.get("type") == "string" else value
            published += [attr.get("name")] * (attr.get("glidein_publish") == "True")
        if frontend:
            macros["GLIDECLIENT_Group_Start"] = elements(frontend).find("match").get("start_expr")
        assert not any(set(value) & set("'\\$") for value in macros.values()), "the pilot's shell would mangle this"
        lines = [
            "RANK = (1) + ($(GLIDEIN_Entry_Rank))",
            f"STARTD_ATTRS = START, {','.join(published)}",
            *(f"{macro}={value}" for macro, value in macros.items()),
            f"START = ({OWN_START}) && ($(GLIDEIN_Entry_Start)) && ($(GLIDECLIENT_Group_Start))",
            "MaxJobRetirementTime = 10000000",
            config,
        ]
        self.add_node(name, file, "\n".join(lines), gpus=gpus, wait=False)

    def add_pyglidein_1(self, name, site, *, hook="", config="", gpus=0):
        """Everything is in variables, which override the config file."""
        variables = {
            "_condor_START": OWN_START,
            "_condor_RANK": "RequestMemory",
            "_condor_SLOT1_STARTD_ATTRS": "GLIDEIN_Site",
            "_condor_GLIDEIN_Site": f'"{site or ""}"',
        }
        self._variables[name] = after_hook(hook, variables)
        config = f"START = True\nGLIDEIN_Site = $(UNSET)\nSTARTD_ATTRS = START, GLIDEIN_Site\n{config}"
        self.add_node(name, "", config, gpus=gpus, wait=False)

    def add_pyglidein_2(self, name, site, *, hook="", config="", gpus=0, passes_variables=True):
        """The container writes a config from two variables, and its daemons inherit the rest."""
        variables = after_hook(hook, {"GLIDEIN_Site": site or "", "GLIDEIN_Start_Extra": "True"})
        self._variables[name] = variables if passes_variables else {}
        lines = [
            f"START = ({OWN_START}) && (START_EXTRA ?: true)",
            "RANK = (TARGET.RequestGPUs ?: 0)",
            "STARTD_ATTRS = GLIDEIN_Site START_EXTRA",
            f"START_EXTRA = {variables['GLIDEIN_Start_Extra']}",
            f'GLIDEIN_Site = "{variables["GLIDEIN_Site"]}"',
            config,
        ]
        self.add_node(name, "", "\n".join(lines), gpus=gpus, wait=False)

    def add_scripted(self, name, script, config=""):
        """`script` is a start-up script. It runs in the host's folder, and ends by starting condor_master."""
        self._scripts.append(f"cd {self.folder / name}\n{script}")
        self.add_node(name, "", config, wait=False)

    def slot_text(self, name):
        self.wait_for_node(name)
        return self.run("condor_status", "-long:new", "-constraint", f'Machine == "{self.machine(name)}"').stdout

    def _in_root(self, *command):
        if self._scripts:
            command = ("sh", "-c", f"(\n{self._scripts.pop()}\n) & wait; exec sleep infinity")
        return super()._in_root(*command)

    def _environment(self, host):
        return self._variables.get(host, {}) | super()._environment(host)
