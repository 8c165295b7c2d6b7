"""asv benchmarks. They use the public interface where they can, so that they run on older commits."""
