"""Linear models that are fitted by stochastic gradient descent, at once or from a stream."""

from talweg.linear.sgd.estimators import SGDClassifier, SGDRegressor

__all__ = ["SGDClassifier", "SGDRegressor"]
