from email.message import EmailMessage


def letter(subject, sender="Ann <ann@example.com>", body="hello", files=()):
    message = EmailMessage()
    message["From"] = sender
    message["Subject"] = subject
    message.set_content(body)
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()
