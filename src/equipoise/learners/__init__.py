"""Models and features on plain arrays, which know nothing of cohorts or parameters.

Each is fitted on some rows and can be applied to any others. A cross-fitted model takes a fold
number for each row, and predicts a row from the fit that left its fold out. Rows that belong
together, such as one person's, must share a fold: see `numerics.folds.assign_folds`.
"""
