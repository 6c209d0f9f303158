"""`mien serve`: the review page and the HTTP API. It only calls the library."""
