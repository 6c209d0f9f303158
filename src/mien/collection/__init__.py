"""Work through many files: in parallel, resumably, and into folders of results."""
