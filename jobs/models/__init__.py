from jobs.models.memory import PilotMemory
from jobs.models.result import Result
from jobs.models.sample import Sample
from jobs.models.usage import UsagePeriod
from jobs.models.view import View

__all__ = ["PilotMemory", "Result", "Sample", "UsagePeriod", "View"]
