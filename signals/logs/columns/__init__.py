"""Header recognition: from a header's names to the roles that its columns could have."""
