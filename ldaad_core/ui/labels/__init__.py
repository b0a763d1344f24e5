"""The widgets of the Clean and Review pages."""
