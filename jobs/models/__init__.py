from jobs.models.result import Result
from jobs.models.view import View

__all__ = ["Result", "View"]
