"""What several hooks share. A hook gets each file with `tools.shared(NAME)`."""
