"""The datasets on which methods' defaults were chosen, at other seeds. A score on one is not independent evidence."""

FAR_APART = ("peaked", "chasm", "correlated", "far_gaussians", "far_mixtures")
TWO_SAMPLES = (*FAR_APART, "gaussian_shift", "hidden_shift", "mixture", "heavy_tails", "biased_table", "selected")
POSTERIORS = ("simulator",)
PAIRED = (*POSTERIORS, "paired_normal", "paired_uniform", "paired_student")
EVERY_KIND = (*TWO_SAMPLES, *PAIRED, "bandit")
