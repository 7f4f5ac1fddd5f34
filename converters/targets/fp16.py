"""Layers that must not compute in FP16, on devices that have one switch for the whole network."""

from edge_sdk.converters.targets.base import Job


def overflowing_place(job: Job) -> str | None:
    """Where the first layer is that the manifest will list as fp32, though the plan allows FP16."""
    kept = (node.place for node in job.graph.nodes if node.op != "Constant" and job.plan.precision(node) == "fp32")
    return next(kept, None) if job.plan.half else None


def overflow_notes(job: Job, remedy: str) -> list[str]:
    """Edge SDK's own runtimes see to this themselves, so the note is for other apps."""
    place = overflowing_place(job)
    return [f"FP16 would overflow in {place}. In an app of your own, {remedy}."] if place else []


def fp32_notes(job: Job, remedy: str) -> list[str]:
    """For a device that takes FP16 unless it is told otherwise."""
    if job.plan.half:
        return overflow_notes(job, remedy)
    return [f"An fp32 bundle is not checked for FP16 overflow. In an app of your own, {remedy}."]
