"""A labelled study: ingest, train, evaluate, compare."""
