"""Input validation, feature encoding and scaling."""
