"""Faster updates that give the same weights, by way of torch's private parts."""
