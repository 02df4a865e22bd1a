"""The methods of `minimize`, as objects that hold their settings."""

from talweg.solvers.base import Solver
from talweg.solvers.first_order import Accelerated, Backtracking, GradientDescent, ProximalGradient
from talweg.solvers.front import minimize
from talweg.solvers.linear_model import LinearModel
from talweg.solvers.result import ConvergenceWarning, Result
from talweg.solvers.second_order import BFGS, LBFGS, Newton, NewtonCG, TrustRegion
from talweg.solvers.stochastic import SAGA, SGD, AdaGrad, Adam
from talweg.solvers.subgradient import Subgradient

__all__ = [
    "BFGS",
    "LBFGS",
    "SAGA",
    "SGD",
    "Accelerated",
    "AdaGrad",
    "Adam",
    "Backtracking",
    "ConvergenceWarning",
    "GradientDescent",
    "LinearModel",
    "Newton",
    "NewtonCG",
    "ProximalGradient",
    "Result",
    "Solver",
    "Subgradient",
    "TrustRegion",
    "minimize",
]
