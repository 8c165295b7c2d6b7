"""What the releases had, so that no later built-in disturbs a plug-in."""

# These built-ins come before a plug-in of the same name. Any later one gives way, so that it breaks nobody's plug-in.
RESERVED = {
    "method": "alpha_div auto boosting constant gan gaussian gibbs_kl hellinger kl kliep logistic nnbd_lsif pearson "
    "standard_alpha_div telescoping time_score ulsif",
    "dataset": "amazon biased_table chasm correlated equicorrelated gaussian_shift gaussian_spread heavy_tails "
    "hidden_shift mixture peaked",
    "network": "convolutional perceptron quadratic residual",
}


# In a plug-in that makes methods, any string that is one of these counts as a part. A later built-in counts only where
# it is handed to make_method or tuned, since a word such as "balanced" is common, and no key may change on its account.
LOOSELY_NAMED = f"{RESERVED['method']} entropy flow_ratio kernel_logistic kmm mdre mine mixture_ratio neighbors rulsif"
