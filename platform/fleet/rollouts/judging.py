"""Whether a model should go on, wait or be rolled back. No I/O: docs/rollouts.md states every threshold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from vehiclelogger.runs.manifest import ModelRecord

Outcome = Literal["fine", "open", "worse"]

LEAST_WATCHED_S = 30
"""Less says more about a bend than about a model."""
GROSS = 2.0
"""A figure this many times its limit needs no more distance to count as worse."""
LEAST_DISAGREEMENT = 0.005
"""Finer than a steering sensor resolves, so a baseline near zero sets no impossible limit."""
LATENCY_FACTOR = 1.5
FAULTY_SHARE, REFUSING_SHARE = 0.05, 0.2
TAKEOVERS_WORSE_P, TAKEOVERS_DOUBT_P = 0.01, 0.2


@dataclass(frozen=True)
class Criteria:
    distance_m: float
    tolerance: float
    """The share by which the candidate may be worse."""
    latency_ms: float
    """Up to this, latency is fine however fast the model in service is."""


@dataclass(frozen=True)
class Pair:
    """Two models on the same frames. A rig's first model has nothing beside it."""

    candidate: ModelRecord
    baseline: ModelRecord | None = None
    timed: bool = True
    """Whether the candidate's latency says anything about it."""


@dataclass(frozen=True)
class Evidence:
    drives: Sequence[Pair] = ()
    steered_before: Sequence[ModelRecord] = ()
    """The model in service in the same cars. Only one model steers at a time, so takeovers cannot be paired."""
    has_baseline: bool = True
    cars: int = 0
    refusing_cars: int = 0


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Outcome
    candidate: str
    baseline: str = ""
    limit: str = ""

    def __str__(self) -> str:
        against = f", against {self.baseline} for the model in service" if self.baseline else ""
        return f"{self.name}: {self.candidate}{against} (limit: {self.limit})."


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]

    @property
    def action(self) -> Literal["advance", "wait", "halt"]:
        outcomes = {finding.outcome for finding in self.findings}
        return "halt" if "worse" in outcomes else "wait" if "open" in outcomes else "advance"

    @property
    def reason(self) -> str:
        return " ".join(str(finding) for finding in self.findings if finding.outcome == "worse")


def judge(evidence: Evidence, criteria: Criteria) -> Verdict:
    paired = [(drive.candidate, drive.baseline) for drive in evidence.drives if drive.baseline]
    counted = [each for each, _ in paired] if evidence.has_baseline else [each.candidate for each in evidence.drives]
    distance_m = sum(record.distance_m for record in counted)
    enough = distance_m >= criteria.distance_m
    limit = f"at least {criteria.distance_m / 1000:g} km"
    findings = (
        Finding("Distance", "fine" if enough else "open", f"{distance_m / 1000:.1f} km", limit=limit),
        _disagreement(paired, criteria, enough=enough) if evidence.has_baseline else None,
        _takeovers(evidence, criteria),
        _latency([drive for drive in evidence.drives if drive.timed], criteria, enough=enough),
        _faults(evidence.drives),
        _refusals(evidence),
    )
    return Verdict(tuple(filter(None, findings)))


def _compared(value: float, limit: float, *, enough: bool) -> Outcome:
    if value <= limit:
        return "fine"
    return "worse" if enough or value > GROSS * limit else "open"


def _mean(records: Sequence[ModelRecord], weights: Sequence[float], of: Callable[[ModelRecord], float]) -> float:
    return sum(of(record) * weight for record, weight in zip(records, weights, strict=True)) / sum(weights)


def _disagreement(
    paired: Sequence[tuple[ModelRecord, ModelRecord]], criteria: Criteria, *, enough: bool
) -> Finding | None:
    name = "Disagreement with the driver"
    # One weight for both, so that a drive counts alike for each.
    weights_s = [min(candidate.watched_s, baseline.watched_s) for candidate, baseline in paired]
    if sum(weights_s) < LEAST_WATCHED_S:
        # A model that steers all the way leaves no driver to disagree with. Its takeovers speak for it.
        if sum(candidate.steered_m for candidate, _ in paired) >= criteria.distance_m / 2:
            return None
        return Finding(name, "open", f"{sum(weights_s):.0f} s watched", limit=f"at least {LEAST_WATCHED_S} s")
    candidate, baseline = (
        math.sqrt(_mean(records, weights_s, lambda record: record.disagreement_rms**2))
        for records in zip(*paired, strict=True)
    )
    limit = max(baseline * (1 + criteria.tolerance), baseline + LEAST_DISAGREEMENT)
    outcome = _compared(candidate, limit, enough=enough)
    return Finding(name, outcome, f"{candidate:.3f} RMS", f"{baseline:.3f} RMS", f"{limit:.3f} RMS")


def _latency(drives: Sequence[Pair], criteria: Criteria, *, enough: bool) -> Finding | None:
    def typical_ms(records: Sequence[ModelRecord]) -> float | None:
        weights_m = [record.distance_m for record in records]
        return _mean(records, weights_m, lambda record: record.latency_p99_ms) if sum(weights_m) else None

    candidates = [drive.candidate for drive in drives]
    if (candidate := typical_ms(candidates)) is None:
        return None
    baseline = typical_ms([drive.baseline for drive in drives if drive.baseline])
    limit = max(criteria.latency_ms, LATENCY_FACTOR * (baseline or 0))
    outcome = _compared(candidate, limit, enough=enough)
    # In a short run the 99th percentile is the model's first, slow picture.
    if outcome == "worse" and sum(each.watched_s + each.steered_s for each in candidates) < LEAST_WATCHED_S:
        outcome = "open"
    beside = "" if baseline is None else f"{baseline:.0f} ms"
    return Finding("Latency, 99th percentile", outcome, f"{candidate:.0f} ms", beside, f"{limit:.0f} ms")


def _takeovers(evidence: Evidence, criteria: Criteria) -> Finding | None:
    (count, km), (count_before, km_before) = (
        (sum(record.takeovers for record in records), sum(record.steered_m for record in records) / 1000)
        for records in ([drive.candidate for drive in evidence.drives], evidence.steered_before)
    )
    if not km:
        return None
    if not km_before:
        limit = "0, as no model has steered these cars before"
        return Finding("Takeovers", "open" if count else "fine", f"{count} in {km:.1f} km", limit=limit)
    # If the candidate were just tolerably worse, each takeover would be one of its own with this probability.
    allowed_km = km * (1 + criteria.tolerance)
    p = _at_least(count, count + count_before, allowed_km / (allowed_km + km_before))
    outcome: Outcome = "worse" if p < TAKEOVERS_WORSE_P else "open" if p < TAKEOVERS_DOUBT_P else "fine"
    limit = f"{criteria.tolerance:.0%} more, beyond chance"
    return Finding("Takeovers", outcome, f"{count} in {km:.1f} km", f"{count_before} in {km_before:.1f} km", limit)


def _at_least(successes: int, trials: int, chance: float) -> float:
    """The binomial's upper tail."""
    if successes <= trials * chance or not 0 < chance < 1:
        return 1.0  # Never below a half, which is all that the caller asks.
    # The terms fall from here on, and ten standard deviations of them are all that a float can tell.
    last = min(trials, successes + 10 * math.isqrt(trials))
    return sum(
        math.exp(
            math.lgamma(trials + 1)
            - math.lgamma(count + 1)
            - math.lgamma(trials - count + 1)
            + count * math.log(chance)
            + (trials - count) * math.log1p(-chance)
        )
        for count in range(successes, last + 1)
    )


def _faults(drives: Sequence[Pair]) -> Finding | None:
    if not drives:
        return None
    # What stops both models is the car's fault.
    faulty = sum(bool(drive.candidate.faults and not (drive.baseline and drive.baseline.faults)) for drive in drives)
    outcome: Outcome = "worse" if faulty >= FAULTY_SHARE * len(drives) else "fine"
    return Finding("Runs with a crash", outcome, f"{faulty} of {len(drives)}", limit=f"under {FAULTY_SHARE:.0%}")


def _refusals(evidence: Evidence) -> Finding | None:
    if not evidence.cars:
        return None
    outcome: Outcome = "worse" if evidence.refusing_cars >= REFUSING_SHARE * evidence.cars else "fine"
    counted = f"{evidence.refusing_cars} of {evidence.cars}"
    return Finding("Cars that refuse it", outcome, counted, limit=f"under {REFUSING_SHARE:.0%}")
