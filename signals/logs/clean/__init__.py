"""Cleaning: from columns of numbers to a 10 Hz trip in the vehicle's frame."""
