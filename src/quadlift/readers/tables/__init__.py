"""Text files, workbooks and Parquet as named columns."""
