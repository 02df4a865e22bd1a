"""Built-in objectives, which `minimize` runs without the GIL. Those on data are weighted means over the rows."""

from talweg.objectives.base import Objective
from talweg.objectives.linear import EmpiricalRisk, Hinge, LeastSquares, Logistic, Ridge
from talweg.objectives.network import NeuralNetwork
from talweg.objectives.quadratic import Quadratic
from talweg.objectives.spectrum import SingularVectors, top_singular_vectors

__all__ = [
    "EmpiricalRisk",
    "Hinge",
    "LeastSquares",
    "Logistic",
    "NeuralNetwork",
    "Objective",
    "Quadratic",
    "Ridge",
    "SingularVectors",
    "top_singular_vectors",
]
