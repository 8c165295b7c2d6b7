"""All that exists only so that the programs, results and models of earlier releases keep working."""
