"""A progress bar that costs nothing while it is off."""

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
