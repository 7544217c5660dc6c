"""What is told of records, in the terminal and on the page."""
