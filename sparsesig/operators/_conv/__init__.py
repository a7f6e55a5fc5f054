"""Convolutional dictionaries, and the routes by which their products are computed."""
