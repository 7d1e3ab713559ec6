"""What every report shares: the document model, its renderers, charts and wording."""
