"""Benchmark sets, users' files, samplers and DataModules. No model code."""
