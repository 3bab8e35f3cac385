"""Learning the prior of the default method from many chains."""
