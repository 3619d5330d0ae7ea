"""Results by key, local and shared, and the cache folder that holds them."""
