"""What the benchmarks need of CooperBench, a public set of features that touch the same code."""
