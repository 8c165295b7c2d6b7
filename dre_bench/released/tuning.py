"""The name by which earlier releases pickled a tuned method that trains in stacks. ``Tuned`` now does that too."""

from dre_bench.plugins.tuning import Tuned

StackedTuned = Tuned
