"""Label errors that come as events: runs of consecutive rows of one device."""
