"""The commands, a module for each family. What is slow to import is imported where it is used."""
