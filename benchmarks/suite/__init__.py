"""The asv suite: a file for each feature, on the data sets of `common`.

Run ``asv run --python=same`` to measure what is installed, or ``asv continuous main HEAD`` to compare two commits.
asv imports every module here, so the comparisons with peers live in the folder above.
"""
