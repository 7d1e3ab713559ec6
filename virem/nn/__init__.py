"""The paper's parts: variational posterior, extreme prior, monotone heads, and their training."""
