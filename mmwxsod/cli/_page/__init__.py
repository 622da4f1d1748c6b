"""The demo page and its HTTP API. The browser holds the photo, so the server has no sessions and keeps no files."""
