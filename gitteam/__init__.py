"""Run a team of coding agents on one git repository and keep its main branch green."""
