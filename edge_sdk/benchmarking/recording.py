"""What a device records, before any statistics. Times are seconds on one monotonic clock of that device."""

from typing import Literal

from msgspec import Struct, field

Scope = Literal["module", "board", "phone"]
Span = tuple[float, float]


class Series(Struct):
    """Readings in order of time. A reading that failed is left out."""

    time_s: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def add(self, time_s: float, value: float) -> None:
        self.time_s.append(time_s)
        self.values.append(value)


class Frames(Struct):
    """The frames that were timed after warm-up, one entry in each list for each frame."""

    start_s: list[float] = field(default_factory=list)
    preprocess_ms: list[float] = field(default_factory=list)
    inference_ms: list[float] = field(default_factory=list)
    postprocess_ms: list[float] = field(default_factory=list)

    def extend(self, more: "Frames") -> None:
        for name in self.__struct_fields__:
            getattr(self, name).extend(getattr(more, name))


class Sensors(Struct, kw_only=True):
    power_w: Series = field(default_factory=Series)  # the total, positive when drawn
    scope: Scope | None = None  # what that total covers
    no_power: str | None = None  # why there is no total, and what to do about it
    refresh_s: float | None = None  # how often the power sensor updates. None: count the changes of its value
    rails_w: dict[str, Series] = field(default_factory=dict)
    temperatures_c: dict[str, Series] = field(default_factory=dict)
    clocks_mhz: dict[str, Series] = field(default_factory=dict)
    throttling: Series = field(default_factory=Series)  # 0 while nothing is throttled


class Recording(Struct, kw_only=True):
    """One block: a fresh process loads one bundle, warms up, and is timed without a break."""

    bundle: str  # its path on the host, as the user gave it
    device: str  # tells devices apart, in tables too
    details: dict[str, str] = field(default_factory=dict)  # of the device and its software, for reports
    provider: str = ""  # what really ran the network
    threads: int = 0
    load_ms: float | None = None
    first_frame_ms: float | None = None
    peak_memory_mb: float | None = None
    frames: Frames = field(default_factory=Frames)
    idle: list[Span] = field(default_factory=list)  # when nothing ran: before the block, and after it
    sensors: Sensors = field(default_factory=Sensors)
    notes: list[str] = field(default_factory=list)  # whole sentences for the user
    complete: bool = False
