"""Finding secrets by experiment, in trial games that are played in a throw-away process."""
