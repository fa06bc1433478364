"""The predictor, and the scikit-learn estimators around it."""
