"""Figures as data, and the panels that several estimators draw."""
