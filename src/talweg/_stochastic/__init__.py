"""Stochastic passes over a linear model, shared by `minimize` and the SGD estimators."""
