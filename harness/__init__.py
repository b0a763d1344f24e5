"""Servers, browsers and simulated users, shared by the tests and the benchmarks."""
