"""`wait_mail`: waits for messages, on an IMAP server or in a Maildir."""
