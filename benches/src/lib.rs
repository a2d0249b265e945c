//! Criterion benchmarks of Bide.
