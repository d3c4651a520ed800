"""This package produces the metrics, frames and policy copies that training sends out."""
