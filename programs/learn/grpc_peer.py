"""gRPC's Python package with default settings. The arguments are those of peer.py."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

role, port = sys.argv[1:3]
roots, chain, key = (Path(name).read_bytes() for name in sys.argv[3:6])

if role == "client":
    channel = grpc.secure_channel(f"localhost:{port}", grpc.ssl_channel_credentials(roots, key, chain))
    try:
        channel.unary_unary("/learn/Ask")(b"", timeout=1)
    except grpc.RpcError as error:
        sys.exit(error.details())

server = grpc.server(ThreadPoolExecutor(1))
server.add_secure_port(f"127.0.0.1:{port}", grpc.ssl_server_credentials([(key, chain)], roots, True))
server.start()
server.wait_for_termination()
