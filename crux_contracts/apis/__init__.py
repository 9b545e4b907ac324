"""One pure file for each wire format: how to encode a request, decode a reply and judge its framing."""
