"""A module for each format. `read` fills a `Table` from its files, and `write` yields the text of records."""
