"""One place of each kind of target, which a test can read and alter as a person would."""

from datetime import timedelta

from django.utils import timezone

from poolpolicy import tasks
from poolpolicy.core.publishing.models import Delivery
from tests.poolpolicy.core.publishing.remotes import git
from tests.stored import add, read

FILE = "zz-poolpolicy.conf"


def target_of(api, site, kind, **fields):
    return add(api, "targets", site=site and site["id"], kind=kind, **{"reconfig": False} | fields)


def swept(api, target):
    """The target's delivery, after a sweep at which every retry is due."""
    Delivery.objects.exclude(retry_at=None).update(retry_at=timezone.now())
    tasks.sweep()
    return read(api, f"targets/{target['id']}")["delivery"]


def checked(api, target):
    Delivery.objects.update(check_at=timezone.now() - timedelta(seconds=1))
    return swept(api, target)


def config(api, site):
    return api.get(f"/api/v1/sites/{site['id']}/config/").text


class Folder:
    def __init__(self, folder, **fields):
        self.folder = folder
        folder.mkdir()
        (link := folder.with_name("link")).symlink_to(folder)
        self.fields = {"kind": "folder", "path": str(folder)} | fields
        self.by_another_name = self.fields | {"path": str(link)}

    def read(self, name=FILE):
        return (self.folder / name).read_text() if (self.folder / name).exists() else None

    def alter(self, change):
        change(self.folder)

    def write(self, text, name=FILE):
        self.alter(lambda folder: (folder / name).write_text(text))

    def remove(self, name=FILE):
        self.alter(lambda folder: (folder / name).unlink())

    def has_kept(self, text):
        return any(path.read_text() == text for path in self.folder.glob(".*"))


class Repository(Folder):
    def __init__(self, repository):
        self.folder = repository.with_name("clone")
        git(repository.parent, "clone", "--quiet", repository, self.folder)
        git(self.folder, "commit", "--quiet", "--allow-empty", "-m", "First")
        git(self.folder, "push", "--quiet", "origin", "HEAD:main")
        self.fields = {"kind": "git", "url": str(repository)}
        self.by_another_name = self.fields | {"url": f"file://{repository}"}

    def read(self, name=FILE):
        git(self.folder, "pull", "--quiet", "origin", "main")
        return super().read(name)

    def alter(self, change):
        git(self.folder, "pull", "--quiet", "origin", "main")
        change(self.folder)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "-m", "By hand")
        git(self.folder, "push", "--quiet", "origin", "HEAD:main")

    def has_kept(self, text):
        return git(self.folder, "show", f"HEAD~1:{FILE}") == text
