"""The HTTP routes for programs: posted rows, and Prometheus metrics."""
