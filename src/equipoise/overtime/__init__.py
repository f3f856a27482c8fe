"""Treatments that start, stop and switch: the steps of an emulated sequence of target trials."""
