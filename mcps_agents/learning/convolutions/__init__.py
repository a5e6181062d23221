"""Expert iteration (Anthony et al., 2017): a network learns to predict the searches it guides."""
