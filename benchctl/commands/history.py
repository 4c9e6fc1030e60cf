"""`history`: a range of commits, measured in turns with the first, and the steps among them."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import mul
from pathlib import Path

from benchctl.analysis import interleaved
from benchctl.analysis.interval import Estimate
from benchctl.analysis.summary import Summary
from benchctl.commands.commits import Commits, Measurements, exact_text
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.common.records import Case
from benchctl.formats.folders import read_history
from benchctl.sides import ancestry, git
from benchctl.sides.ancestry import Commit
from benchctl.spec.arguments import without
from benchctl.spec.stored import decode_side, encode_side
from benchctl.spec.targets import closing_arguments
from benchctl.storage import folder as storage
from benchctl.storage.history import Entry, History, Point, Series, Step, write_history
from benchctl.views.units import counted, thinned

# Each commit of a batch is a worker in memory, and makes the way round longer for the turns.
_NEW_IN_A_BATCH = 6
# The test for a suspect is lenient, since each suspect is measured afresh.
_SUSPICIOUS_P = 0.1
# More noisy commits than this in a row mean a noisy case, which would cost a test for each commit.
_MOST_BLURRED = 3


def history(commits: Commits, revisions: str, steps: int) -> Path:
    line = ancestry.line_in(git.working_tree(), revisions)
    storage.refuse_unusable(
        commits.spec.out,
        may_hold_results=bool(commits.spec.out and (commits.spec.out / storage.HISTORY).exists()),
    )
    folder = commits.spec.out or storage.next_unused()
    with storage.sole_writer(folder, commits.observer.say):
        stored = _so_far(folder, commits)
        new = _after(stored, thinned(line, steps))
        commits.observer.say(f"{counted(len(new), 'commit')} to measure")
        for start in range(0, len(new), _NEW_IN_A_BATCH):
            batch = new[start : start + _NEW_IN_A_BATCH]
            if not stored.cases:  # A first commit needs a partner, even if it was the last of its batch.
                batch = new[start : start + _NEW_IN_A_BATCH + 1]
            _add_batch(stored, [c for c in batch if c.id not in {e.commit for e in stored.commits}], commits)
            if stored.cases:
                write_history(folder, stored)
            commits.observer.say(f"measured up to {batch[-1].id[:8]}")
        if not stored.cases:
            cause = next(iter(commits.failures.values()), f"none has the metric {stored.metric!r}")
            raise UsageError(f"no case runs at two of these commits: {cause}")
        _confirm_suspects(stored, folder, commits, revisions)
    return folder


def _so_far(folder: Path, commits: Commits) -> History:
    (side,), secrets = commits.spec.sides, commits.spec.secrets
    overrides = secrets.hide([str(override) for override in side.overrides])
    wanted = History(overrides, commits.spec.criteria.named_metric().name, encode_side(side, secrets))
    if not (stored := read_history(folder)):
        return wanted
    before = decode_side(stored.side, stored.overrides)
    is_same = sorted(map(str, before.overrides)) == sorted(overrides) and stored.metric == wanted.metric
    if not is_same or encode_side(before, secrets) != wanted.side:
        target = before.named_target.arguments() if before.named_target else []
        was = shell.join(
            [
                *target,
                *map(str, before.overrides),
                f"--metric={stored.metric}",
                *closing_arguments(before.named_target),
            ]
        )
        raise UsageError(f"{folder} is a history of something else ({was}); choose another out=")
    return stored


def _after(stored: History, chosen: Sequence[Commit]) -> list[Commit]:
    if not stored.commits:
        return list(chosen)
    tree, last, tip = git.working_tree(), stored.commits[-1].commit, chosen[-1].id
    later = {commit.id for commit in ancestry.line_between(tree, last, tip)}
    if not (later or ancestry.line_between(tree, tip, last)):
        raise UsageError(
            f"the history ends at {last[:8]}, which does not lead to {tip[:8]}; choose another out="
        )
    return [commit for commit in chosen if commit.id in later - {last}]


def _add_batch(stored: History, batch: Sequence[Commit], commits: Commits) -> None:
    """Each case's first commit takes part every time, so that errors do not add up along the line."""
    if not batch:
        return
    firsts = {series.points[series.anchor].commit for series in stored.cases}
    lasts = {series.points[-1].commit for series in stored.cases}
    known = [entry.commit for entry in stored.commits]
    partners = [c for c in known if c in firsts] + [c for c in known if c in lasts][-1:]
    measured = commits.measure(
        [*dict.fromkeys(partners), *(c.id for c in batch)], commits.spec.sides[0].keys.repeats
    )
    by_case = {series.case: series for series in stored.cases}
    for commit in batch:
        failure = None if measured[commit.id] else commits.failures.get(commit.id, "it has no case")
        failure = commits.spec.secrets.scrub(failure)
        stored.commits.append(Entry(commit.id, commit.date, commit.subject, failure))
        for case, summary in measured[commit.id].items():
            if case in by_case:
                _add_point(by_case[case], commit.id, measured, commits)
            elif summary.is_unaffected or (summary.value(summary.effective_metric(stored.metric)) or 0) > 0:
                by_case[case] = Series(case.suite, dict(case.params), [Point(commit.id, 1, (1, 1))])
    stored.cases = list(by_case.values())
    stored.notices = list(dict.fromkeys([*stored.notices, *commits.notices()]))


def _add_point(series: Series, commit: str, measured: Measurements, commits: Commits) -> None:
    case, metric = series.case, commits.spec.criteria.named_metric().name
    ran = [measured.get(point.commit, {}).get(case) for point in series.points]
    summary_here, last = measured[commit][case], series.points[-1]
    if ran[-1] is summary_here:  # The commits since the last point cannot reach the case.
        series.points.append(Point(commit, last.ratio, last.interval))
        return
    if not ran[series.anchor]:
        series.anchor = next((at for at, summary in enumerate(ran) if summary), len(ran))
    if series.anchor == len(ran):
        commits.observer.warn(Kind.HISTORY_UNLINKED(name=case.name, commit=commit[:8]))
        series.points.append(Point(commit, last.ratio, last.interval))
        return
    level, base = _estimates(ran[series.anchor], summary_here, metric), series.points[series.anchor]
    if not (level and level[0].ratio and level[0].interval):
        return
    low, high = map(mul, base.interval, level[0].interval)
    series.points.append(Point(commit, base.ratio * level[0].ratio, (low, high)))
    changes = _estimates(ran[-1], summary_here, metric) or [
        Estimate(series.points[-1].ratio / last.ratio, p_value=0)
    ]
    least_log = math.log1p(commits.spec.criteria.threshold_of(series.case))
    suspects = blurred_step(series.points, least_log)
    if any(abs(math.log(c.ratio or 1)) > least_log and (c.p_value or 0) < _SUSPICIOUS_P for c in changes):
        suspects.append((last.commit, commit))
    known = {*series.suspects, *((step.before, step.after) for step in series.steps)}
    series.suspects += [ends for ends in dict.fromkeys(suspects) if ends not in known]


def blurred_step(points: Sequence[Point], least_log: float) -> list[tuple[str, str]]:
    """Returns the neighbours that may hold a step, where the points before the last fit either level."""

    def are_apart(a: Point, b: Point) -> bool:
        overlap = a.interval[0] <= b.interval[1] and b.interval[0] <= a.interval[1]
        return not overlap and abs(math.log(b.ratio / a.ratio)) > least_log

    for length in range(3, min(len(points), _MOST_BLURRED + 2) + 1):
        first, *between, last = stretch = points[-length:]
        if are_apart(first, last) and not any(are_apart(p, end) for p in between for end in (first, last)):
            return list(pairwise(point.commit for point in stretch))
    return []


def _estimates(a: Summary | None, b: Summary, metric: str) -> list[Estimate]:
    """Returns the change in the typical call, and then that in the mean."""
    if not (a and (pairs := interleaved.partners(a, b, metric := b.effective_metric(metric)))):
        return []
    means = [interleaved.mean_change(pairs)] if metric == "seconds" else []
    return list(map(interleaved.estimate_of, [interleaved.typical_change(pairs, metric), *means]))


def _confirm_suspects(stored: History, folder: Path, commits: Commits, revisions: str) -> None:
    kept = without(commits.spec.arguments, "--steps", "--format", "--case")
    bisect_words = commits.spec.secrets.hide(
        ["benchctl", "bisect", *(word for word in kept if word != revisions)]
    )
    closing_words = commits.spec.secrets.hide(closing_arguments(commits.spec.sides[0].named_target))
    suspects = sorted((ends, at) for at, series in enumerate(stored.cases) for ends in series.suspects)
    family, order = len({ends for ends, _ in suspects}), [entry.commit for entry in stored.commits]
    for (before, after), group in groupby(suspects, key=lambda suspect: suspect[0]):
        commits.observer.say(f"confirming a step before {after[:8]}")
        by_case: dict[Case, Series] = {stored.cases[at].case: stored.cases[at] for _, at in group}
        for outcome in commits.verdicts(before, after, list(by_case), family=family):
            series, ratio, interval = (
                by_case.get(outcome.b.case),
                outcome.estimate.ratio,
                outcome.estimate.interval,
            )
            if series and ratio and interval and outcome.verdict in ("slower", "faster"):
                chosen = [
                    f"--case={text}" for text in [exact_text(series.case)] if text and len(stored.cases) > 1
                ]
                command = shell.join([*bisect_words, *chosen, f"{before[:12]}..{after[:12]}", *closing_words])
                series.steps.append(Step(before, after, ratio, interval, outcome.verdict, command))
                series.steps.sort(key=lambda step: order.index(step.after))
            least_log = math.log1p(outcome.threshold)
            may_be_step = outcome.verdict == "unclear" and abs(math.log(ratio or 1)) > 2 * least_log
            if series and not may_be_step:
                series.suspects.remove((before, after))
        write_history(folder, stored)
