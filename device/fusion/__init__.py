"""Combines match scores into a decision, using score densities, likelihood ratios and a decision tree."""
