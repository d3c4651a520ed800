"""Record the episodes of evaluations, with what the policy made of each step."""
