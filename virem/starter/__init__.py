"""The starter model's weights, and the recipe that builds them."""
