"""The classes and module names that only earlier releases' pickles need. No other code imports them."""
