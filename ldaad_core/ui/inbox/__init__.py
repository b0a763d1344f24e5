"""The server side of the Inbox page's component."""
