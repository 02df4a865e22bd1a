"""Linear models. The only part of talweg that imports scikit-learn."""
