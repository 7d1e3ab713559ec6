"""The review app's page, and what it is sent."""
