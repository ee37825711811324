"""The vocabulary: plain data that every other layer shares."""
