"""Kernels to measure the check with: sound ones, narrow faults, and C mutants."""
