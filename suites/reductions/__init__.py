"""A Triton reduction over the channels of a video tensor, and the choice of its launch configuration."""
