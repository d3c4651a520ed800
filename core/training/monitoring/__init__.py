"""The metrics, frames and policy copies that training sends out."""
