"""scikit-learn's linear models by name, with its parameters, scalings and attributes. They only translate.

`tol` bounds the relative duality gap, `max_iter` counts Newton steps, and a positive `n_jobs` sets the threads.
Parameters that only steer scikit-learn's algorithms have no effect. docs/migrating.md lists every difference.
"""
