"""What all the calls of one run share."""

import itertools
import uuid
from collections import Counter

from pytest_tpf.calls.effects import EffectBudget
from pytest_tpf.calls.limits import CallLimits
from pytest_tpf.calls.log import CallLog
from pytest_tpf.calls.reply import RawReply
from pytest_tpf.generate.dictionary import Dictionary
from pytest_tpf.generate.ids import Tracers
from pytest_tpf.pool import Pool
from pytest_tpf.sandbox.recorder import Recorder
from pytest_tpf.settings import Settings

_MOST_CREDENTIALS = 50


class Run:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.log = CallLog()
        self.limits = CallLimits(settings.concurrency, settings.max_calls)
        self.pool = Pool(settings.concurrency)
        # For calls that start together, which cannot wait in line behind others.
        self.spare_pool = Pool(settings.concurrency)
        # The secrets in the team's inputs and pins, each with the variable that stands for it in a command.
        self.secrets: dict[str, str] = {}
        # By step, credential and dependency: in how many calls the step has sent it there.
        self.credentials: Counter[tuple[str, str, str]] = Counter()
        # The replies that findings rest on, by case id.
        self.cited: dict[str, RawReply] = {}
        # What checks have to tell the reader of the report, beside their results.
        self.notes: list[str] = []
        # The calls to a live old release, which are kept apart.
        self.of_old_release: Run | None = None
        self.is_old_release = False
        # Ids differ from run to run, or a step that deduplicates by key would answer from an earlier run.
        self.id_prefix = f"{settings.correlation_prefix}{uuid.uuid4().hex[:8]}-"
        # Of the calls that arrive at a `listen` address, and of an orchestrator's calls to its steps.
        self.listening: Recorder | None = None
        self.step_calls: Recorder | None = None
        self.tracers = Tracers()
        # For each step whose zip is at hand.
        self.dictionaries: dict[str, Dictionary] = {}
        self.effect_budgets: dict[str, EffectBudget] = {}
        self._numbers = itertools.count(1)

    def new_id(self) -> str:
        return f"{self.id_prefix}{next(self._numbers):05}"

    def sent_credentials(self, label: str | None = None) -> dict[str, str]:
        """Of one step or of all, each with its dependency. A value that was made for one call is none."""
        commonest = Counter(dict(self.credentials)).most_common(_MOST_CREDENTIALS)
        return {text: place for (of, text, place), calls in commonest if calls > 1 and label in (None, of)}

    def effect_budget(self, step: str) -> EffectBudget:
        return self.effect_budgets.setdefault(step, EffectBudget(step))

    def close(self) -> None:
        self.limits.stopped.set()
        self.pool.close()
        self.spare_pool.close()
        self.log.close()
