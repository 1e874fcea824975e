from sites.models.block import Block, Ceiling
from sites.models.checkpoint import Checkpoint
from sites.models.entry import FactoryEntry
from sites.models.group import Group
from sites.models.inventory import Inventory
from sites.models.pool import Pool
from sites.models.qos import Qos
from sites.models.reading import AcceptedObstacles, ConfigReading, DaemonConfig
from sites.models.remit import Remit
from sites.models.restart import Restart
from sites.models.shared import SharedVersion
from sites.models.site import Site
from sites.models.tier import Tier
from sites.models.window import Window

__all__ = [
    "AcceptedObstacles",
    "Block",
    "Ceiling",
    "Checkpoint",
    "ConfigReading",
    "DaemonConfig",
    "FactoryEntry",
    "Group",
    "Inventory",
    "Pool",
    "Qos",
    "Remit",
    "Restart",
    "SharedVersion",
    "Site",
    "Tier",
    "Window",
]
