"""Which rails make up each board's total. Some rails contain others, so a plain sum would count power twice."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Scope = Literal["module", "board"]


@dataclass(frozen=True)
class Power:
    rails_w: dict[str, float] = field(default_factory=dict)
    total_w: float | None = None
    scope: Scope | None = None  # "board" includes the carrier
    no_total: str | None = None  # why `total_w` is None


class _Layout(NamedTuple):
    total: tuple[str, ...]
    beside: tuple[str, ...]  # other rails that identify the board
    scope: Scope = "module"


_THOR_RAILS = ("VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0")
_LAYOUTS = (
    _Layout(("POM_5V_IN",), ("POM_5V_GPU", "POM_5V_CPU")),  # Nano
    _Layout(("VDD_IN",), ("VDD_SYS_GPU", "VDD_SYS_CPU")),  # TX2
    _Layout(("VDD_IN",), ("VDD_GPU", "VDD_CPU")),  # TX2 in tegrastats, and Nano in NVIDIA's guide
    _Layout(("VDD_IN",), ("VDD_CPU_GPU", "VDD_SOC")),  # TX2 NX
    _Layout(("VDD_IN",), ("VDD_CPU_GPU_CV", "VDD_SOC")),  # Xavier NX, Orin Nano, Orin NX
    _Layout(("5V_IN",), ("VDD_CPU_GPU", "VDD_SOC")),  # Xavier NX in NVIDIA's guide
    _Layout(("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"), ()),  # AGX Xavier
    _Layout(("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), ()),  # AGX Orin: VIN_SYS_5V0 holds VDDQ_VDD2_1V8AO
    _Layout(("VIN",), _THOR_RAILS, "board"),  # AGX Thor
)
NO_SENSOR = "This device has no power sensor."
UNCONNECTED = "NC"
_IMPOSSIBLE_W = 500  # over twice what any Jetson's supply gives


def add_up(readings: Mapping[str, float | None]) -> Power:
    """The total of these rails, in watts. None stands for a rail that is there but did not answer."""
    rails = {name: watts for name, watts in readings.items() if watts is not None}
    if not readings:
        return Power(no_total=NO_SENSOR)
    layout = next((known for known in _LAYOUTS if readings.keys() >= {*known.total, *known.beside}), None)
    if layout is None and readings.keys() >= set(_THOR_RAILS):
        return Power(rails, no_total="This carrier board has no VIN monitor, and Thor's other rails give no total.")
    if layout is None:
        return Power(rails, no_total=f"The rails ({', '.join(readings)}) match no known board, so there is no total.")
    if silent := [name for name in layout.total if name not in rails]:
        return Power(rails, no_total=f"The power sensor gives no reading for {', '.join(silent)}.")
    total_w = sum(rails[name] for name in layout.total)
    if not 0 < total_w < _IMPOSSIBLE_W:
        cause = f"The power sensor reads {total_w:g} W on {', '.join(layout.total)}, so it is faulty."
        return Power(rails, no_total=cause)
    return Power(rails, total_w, layout.scope)
