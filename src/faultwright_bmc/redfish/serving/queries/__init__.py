"""Query parameters, for a service that is only a tree of documents and cannot answer them by itself."""
