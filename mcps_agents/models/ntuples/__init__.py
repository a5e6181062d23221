"""A very cheap model: tables of n-tuples beside a perceptron, over features of the observation.

A move changes few features, so both are brought up to date by adding and subtracting a few rows.
"""
