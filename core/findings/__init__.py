"""What Reins can find wrong with a run: the type of a finding, and the wording of each."""
