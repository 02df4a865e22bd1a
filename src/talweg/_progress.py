"""A progress bar that costs nothing while it is off."""

from collections.abc import Callable
from typing import Any, Self


class Progress:
    """Counts to `total`, or without end if that is None, on standard error. Use it in a `with` block."""

    def __init__(self, label: str, total: int | None = None, unit: str = "it", enabled: bool = True) -> None:
        self._bar: Any = None
        if enabled:
            from tqdm import tqdm

            self._bar = tqdm(desc=label, total=total, unit=unit)

    def advance(self, count: int = 1, **figures: float) -> None:
        """The figures are shown beside the bar."""
        if self._bar is not None:
            self._bar.set_postfix_str(
                ", ".join(f"{name}={value:.6g}" for name, value in figures.items()), refresh=False
            )
            self._bar.update(count)

    def follow(self, count: int) -> Callable[[float], None]:
        """A function to be told what share is done of a task that is worth the next `count` steps."""
        done = 0

        def report(share: float) -> None:
            nonlocal done
            if (steps := round(share * count) - done) > 0:
                done += steps
                self.advance(steps)

        return report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
