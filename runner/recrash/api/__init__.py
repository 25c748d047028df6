"""The functions behind each command. Only this layer connects the others."""
