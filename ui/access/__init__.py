"""Who may ask what: the guard that every request passes, and logins."""
