"""Families of models. Each turns the data into cheap starts, behind the interface in `family`."""
