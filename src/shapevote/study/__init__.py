"""People's labels, the one merge of labels with results, and the tables that come of it."""
