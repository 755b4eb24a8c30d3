"""Linear models for a given law of the noise: likelihoods under constraints, and quantiles."""
