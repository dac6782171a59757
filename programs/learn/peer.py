"""Python's ssl module with default settings. Arguments: ROLE PORT ROOTS CHAIN KEY SECOND_CHAIN SECOND_KEY."""

import socket
import ssl
import sys

role, port, roots, chain, key, second_chain, second_key = sys.argv[1:]
purpose = ssl.Purpose.SERVER_AUTH if role == "client" else ssl.Purpose.CLIENT_AUTH
context = ssl.create_default_context(purpose, cafile=roots)
context.verify_mode = ssl.CERT_REQUIRED
context.load_cert_chain(chain, key)
context.load_cert_chain(second_chain, second_key)

if role == "client":
    with context.wrap_socket(socket.create_connection(("localhost", int(port))), server_hostname="localhost") as tls:
        tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
        sys.exit(0 if tls.recv(100) else "no answer")

listener = socket.create_server(("127.0.0.1", int(port)))
while True:
    try:
        with context.wrap_socket(listener.accept()[0], server_side=True) as tls:
            tls.recv(100)
            tls.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
    except OSError as error:
        print(repr(error), flush=True)
