"""A small convolutional detector for INT8 devices, which learns from the default model."""
