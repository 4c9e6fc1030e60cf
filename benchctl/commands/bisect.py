"""`bisect`: the commit behind a change."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import stdev

from benchctl.analysis import interleaved, timeouts
from benchctl.analysis.bisection import Belief
from benchctl.analysis.summary import Summary
from benchctl.analysis.verdicts import Outcome
from benchctl.commands.commits import Commits
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.common.records import Case
from benchctl.sides import ancestry, git
from benchctl.sides.ancestry import Commit
from benchctl.views.bisection import Bisected

# The search narrows until one commit is this likely. A step needs few pairs, as later ones outweigh it.
_SURE, _PAIRS_A_STEP = 0.99, 3
# A commit that is not confirmed against its parent loses these odds, and the search goes on this often.
_CONFIRMATIONS, _ODDS_IF_UNCONFIRMED = 3, 1e-3
# A second step is looked for only if it is at least this share of the whole change.
_OTHER_STEP_SHARE = 0.25


def bisect(commits: Commits, revisions: str) -> Bisected:
    line = ancestry.line_in(git.working_tree(), revisions)
    good, bad = line[0].id, line[-1].id
    commits.keeps_timeouts = True
    commits.observer.say(f"measuring the ends of {len(line) - 1} commits")
    if not (outcomes := _verdicts(commits, good, bad)):
        causes = [f"{end[:8]}: {commits.failures[end]}" for end in (good, bad) if end in commits.failures]
        raise UsageError("\n".join(["no case runs at both ends of the range", *causes]))
    measured = [outcome for outcome in outcomes if outcome.verdict != "unaffected"]
    if measured and all(outcome.values == (None, None) for outcome in measured):
        raise UsageError(f"no case has the metric {outcomes[0].metric!r}")
    changed = sorted(filter(_has_changed, outcomes), key=lambda o: (o.verdict != "slower", -abs(_log(o))))
    if not changed:
        widest = max(measured or outcomes, key=lambda outcome: abs(_log(outcome)))
        return Bisected(widest, notices=commits.notices())
    search = _Search(commits, ends := changed[0])
    if len(changed) > 1:
        commits.observer.warn(Kind.OTHER_CASES(name=ends.b.case.name, count=len(changed) - 1))
    if bisected := search.within(line, ends):
        search.look_for_other_steps(good, bad)
    else:
        commits.observer.warn(Kind.NO_STEP())
    return replace(bisected or Bisected(ends), skipped=search.skipped, notices=commits.notices())


def _verdicts(
    commits: Commits,
    before: str,
    after: str,
    only: Sequence[Case] = (),
    threshold: float | None = None,
    family: int = 1,
) -> list[Outcome]:
    """A case that times out at both commits says nothing, so it is left out."""
    outcomes = map(timeouts.judged, commits.verdicts(before, after, only, threshold, family))
    return [outcome for outcome in outcomes if outcome.verdict != "failed"]


def _has_timeout(outcome: Outcome) -> bool:
    return timeouts.log_ratio(outcome.a, outcome.b) is not None


def _has_changed(outcome: Outcome) -> bool:
    return outcome.verdict in ("slower", "faster") and (outcome.pair_count > 1 or _has_timeout(outcome))


def _log(outcome: Outcome) -> float:
    return timeouts.log_ratio(outcome.a, outcome.b) or math.log(outcome.estimate.ratio or 1)


def _pair_logs(a: Summary, b: Summary, ends: Outcome) -> list[float]:
    """A timeout ends a case after one pair, and counts for as many as a step has."""
    if (log := timeouts.log_ratio(a, b)) is None:
        return interleaved.pair_logs(a, b, ends.metric, ends.statistic)
    if not _has_timeout(ends):  # The commit is at least as slow as the slower end.
        log = max(_log(ends), 0) if log > 0 else min(_log(ends), 0)
    return [log] * _PAIRS_A_STEP


class _Search:
    def __init__(self, commits: Commits, ends: Outcome) -> None:
        self._commits, self._ends, self._case = commits, ends, ends.b.case
        self.skipped: list[str] = []
        self._step: tuple[str, str] = ("", "")
        """The step lies on the main line, and so around the merge if the culprit came in by one."""

    def within(self, line: Sequence[Commit], ends: Outcome) -> Bisected | None:
        belief = Belief(len(line), _log(ends), stdev(_pair_logs(ends.a, ends.b, ends)))
        for _ in range(_CONFIRMATIONS):
            self._narrow(belief, line)
            before, after, chance = belief.most_probable_span()
            self._commits.observer.say(f"confirming {line[after].id[:8]}")
            if confirmed := self._change(line[before].id, line[after].id):
                bisected = self._culprit(line[before : after + 1], confirmed, chance)
                self._step = line[before].id, line[after].id
                return bisected
            belief.weigh(before + 1, after, _ODDS_IF_UNCONFIRMED)
        return None

    def _narrow(self, belief: Belief, line: Sequence[Commit]) -> None:
        ends, steps_left = self._ends, 12 + 4 * math.log2(len(line))
        while (
            steps_left > 0 and belief.most_probable_span()[2] < _SURE and (position := belief.next_position())
        ):
            commit = line[position].id
            a, b = (
                cases.get(self._case)
                for cases in self._commits.measure([line[0].id, commit], _PAIRS_A_STEP, [self._case]).values()
            )
            if b and b.is_unaffected:
                belief.weigh(1, position, 0)
                steps_left -= 1
                outcome_text = "does not differ from the first commit in anything that the case can reach"
            elif a and b and (logs := _pair_logs(a, b, ends)):
                belief.observe(position, logs)
                steps_left -= 1
                _, leader, chance = belief.most_probable_span()
                ratio = math.exp(sum(logs) / len(logs))
                change = "timed out" if timeouts.timeout_of(b) else f"measures {ratio:.3f}x the first commit"
                outcome_text = (
                    f"{change}; the likeliest cause so far is {line[leader].id[:8]}, at {chance:.0%}"
                )
            else:
                belief.skip(position)
                self.skipped.append(commit)
                outcome_text = (
                    "skipped: " + self._commits.failures.get(commit, "it lacks the case").partition("\n")[0]
                )
            self._commits.observer.say(f"{commit[:8]} {outcome_text}")

    def _change(self, before: str, after: str) -> Outcome | None:
        """Returns the change only if it goes the same way as that of the whole range."""
        outcomes = _verdicts(self._commits, before, after, [self._case])
        return next((o for o in outcomes if o.b.case == self._case and o.verdict == self._ends.verdict), None)

    def _culprit(self, span: Sequence[Commit], confirmed: Outcome, chance: float) -> Bisected:
        before, *suspects = span
        if len(suspects) > 1:
            self._commits.observer.warn(Kind.STEP_AMONG_BROKEN(commits=", ".join(c.id[:8] for c in suspects)))
        for branch in (
            ancestry.merged_by(git.working_tree(), span[-1], before.id) if len(suspects) == 1 else ()
        ):
            self._commits.observer.say(f"{span[-1].id[:8]} is a merge; measuring the ends of its branch")
            if (ends := self._change(branch[0].id, branch[-1].id)) and (inner := self.within(branch, ends)):
                return replace(inner, probability=chance * (inner.probability or 1))
        return Bisected(self._ends, span[-1], chance / len(suspects), confirmed)

    def look_for_other_steps(self, good: str, bad: str) -> None:
        threshold = max(
            self._commits.spec.criteria.threshold, math.expm1(_OTHER_STEP_SHARE * abs(_log(self._ends)))
        )
        for before, after in ((good, self._step[0]), (self._step[1], bad)):
            outcomes = (
                _verdicts(self._commits, before, after, [self._case], threshold, 2) if before != after else []
            )
            for outcome in (o for o in outcomes if o.b.case == self._case and _has_changed(o)):
                revisions = f"{before[:12]}..{after[:12]}"
                self._commits.observer.warn(
                    Kind.ANOTHER_STEP(ratio=math.exp(_log(outcome)), revisions=revisions)
                )
