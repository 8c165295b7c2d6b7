"""A pickled estimator may name this class. Today one class serves methods with stacks and without."""

from dre_bench.plugins.tuning import Tuned

StackedTuned = Tuned
