"""Event detection: from trips to ranked, merged and identified events."""
