"""A fleet's unlabelled driving: scan, review, retrain, on a schedule."""
