"""Estimators for scikit-learn, which is optional: only these modules import it."""
