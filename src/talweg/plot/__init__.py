"""Plots. They need matplotlib, which the ``plot`` extra installs."""

from talweg.plot._convergence import convergence
from talweg.plot._paths import coefficient_path, cross_validation

__all__ = ["coefficient_path", "convergence", "cross_validation"]
