"""Plots. They need matplotlib, which the ``plot`` extra installs."""

from talweg.plot._convergence import convergence

__all__ = ["convergence"]
