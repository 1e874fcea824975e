from sites.models.group import Group
from sites.models.pool import Pool
from sites.models.site import Site
from sites.models.tier import Tier

__all__ = ["Group", "Pool", "Site", "Tier"]
