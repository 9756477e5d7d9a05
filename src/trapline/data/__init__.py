"""Labelled images: reading, checking, splitting and augmenting them."""
