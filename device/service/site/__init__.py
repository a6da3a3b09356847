"""The operations of a site of many doors."""
