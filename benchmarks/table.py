"""Outcomes as a Markdown table and as JSON."""

from dataclasses import asdict
from typing import Any

from contest import CONTENDERS, OURS, Outcome, Timing
from jobs import Job

HEADER = ["Job", OURS, "Memory", *list(CONTENDERS)[1:], "Ratio", "Goal", "Met"]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _figure(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"


def _cell(timing: Timing) -> str:
    if timing.seconds is None or timing.status == "failed":
        return timing.status
    time = f"{_figure(timing.seconds)} s" if timing.seconds >= 1 else f"{_figure(timing.seconds * 1e3)} ms"
    return {"ok": time, "timeout": f"> {time}", "differs": f"({time}, differs)"}[timing.status]


def ratio(outcome: Outcome) -> tuple[float, bool] | None:
    """The time of the fastest peer with the same answer over ours, and whether that is only a lower bound."""
    ours = outcome.best(OURS)
    peers = [outcome.best(name) for name in outcome.timings if name != OURS]
    times = [(one.seconds, one.status == "timeout") for one in peers if one.seconds and one.status in ("ok", "timeout")]
    if ours.status != "ok" or not ours.seconds or not times:
        return None
    seconds, bound = min(times)
    return seconds / ours.seconds, bound


def beside_reference(outcome: Outcome) -> tuple[float | None, float | None]:
    """likespec's extra seconds and its growth in memory from the job's reference, where each is a goal and is known."""
    job, ours, reference = outcome.job, outcome.best(OURS), outcome.reference
    if not reference or ours.status != "ok" or reference.status != "ok":
        return None, None
    return (
        ours.seconds - reference.seconds if job.extra_seconds else None,
        ours.megabytes / reference.megabytes if job.memory_growth else None,
    )


def met(outcome: Outcome) -> bool | None:
    """Whether all the job's goals hold; None where the run cannot tell."""
    job, ours, found = outcome.job, outcome.best(OURS), ratio(outcome)
    if ours.status != "ok":
        return None if ours.status == "absent" else False
    if job.seconds and ours.answer and ours.answer.get("is_imprecise"):
        return False
    limits = [(job.seconds, ours.seconds), (job.megabytes, ours.megabytes)]
    limits += zip((job.extra_seconds, job.memory_growth), beside_reference(outcome), strict=True)
    if any(goal and used and used > goal for goal, used in limits):
        return False
    if any(goal and used is None for goal, used in limits):
        return None
    if not job.ratio or (found and found[0] >= job.ratio):
        return True
    return False if found and not found[1] else None


def _goal(job: Job) -> str:
    goals = [(job.ratio, "{:.2g}×"), (job.seconds, "< {:g} s"), (job.megabytes, "< {:g} MB")]
    goals += [(job.extra_seconds, "< +{:g} s"), (job.memory_growth, "memory ≤ {:g}×")]
    return ", ".join(form.format(goal) for goal, form in goals if goal)


def header() -> str:
    return f"{_row(HEADER)}\n{_row(['---', *['--:'] * (len(HEADER) - 2), '---'])}"


def row(outcome: Outcome) -> str:
    times = [_cell(outcome.best(name)) if name in outcome.timings else "" for name in CONTENDERS]
    memory, found = outcome.best(OURS).megabytes, ratio(outcome)
    extra, growth = beside_reference(outcome)
    return _row(
        [
            outcome.job.name,
            times[0] + ("" if extra is None else f" ({extra:+.0f} s)"),
            (f"{memory:.0f} MB" if memory else "") + (f" ({_figure(growth)}×)" if growth else ""),
            *times[1:],
            f"{'> ' if found[1] else ''}{_figure(found[0])}×" if found else "",
            _goal(outcome.job),
            {True: "yes", False: "**no**", None: "?"}[met(outcome)],
        ]
    )


def notes(outcome: Outcome) -> list[str]:
    """A list item with the setting behind each time shown, and why any contender has no time that counts."""
    remarks = [f"beside {outcome.job.reference.name}"] if outcome.job.reference else []
    for name in outcome.timings:
        best = outcome.best(name)
        reason = " ".join(best.reason.replace("`", "'").split())[:200]
        if best.setting or reason:
            setting = f" ({best.setting})" if best.setting else ""
            remarks.append(f"{name}{setting}: `{reason}`" if reason else f"{name}{setting}")
    return [f"- {outcome.job.name}: {'; '.join(remarks)}"] if remarks else []


def record(outcome: Outcome) -> dict[str, Any]:
    """Everything measured for one job, with every setting's time, memory and answer."""
    found, job = ratio(outcome), outcome.job
    return {
        "job": job.name,
        "ratio": found and found[0],
        "ratio_is_lower_bound": found and found[1],
        "goal": {
            name: getattr(job, name) for name in ("ratio", "seconds", "megabytes", "extra_seconds", "memory_growth")
        },
        "reference": job.reference and job.reference.name,
        "met": met(outcome),
        "timings": {name: [asdict(timing) for timing in timings] for name, timings in outcome.timings.items()},
    }
