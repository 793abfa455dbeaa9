"""From compressed data to the rows that candidates train on and are judged by."""
