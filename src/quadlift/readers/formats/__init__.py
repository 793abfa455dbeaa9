"""Binary formats, each opened through its own library as `Contents`."""
