"""The mathematics of the estimators. Errors come from resampling blocks of samples."""
