"""streams.py serve PEM ADDRESS | grpc | websocket: real servers and clients of both, which echo.

The clients send the key in $KEY, and print what they get. They wait for each answer in turn."""

import os
import queue
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WEBSOCKET_PORT = 8443


def serve(pem_path, address):
    import grpc
    from websockets.sync.server import serve as serve_websockets

    def note(key):
        with open(Path(pem_path).with_name("keys"), "a") as keys:
            print(key, file=keys)
        return key

    def chat(requests, context):
        key = note(dict(context.invocation_metadata())["authorization"])
        context.set_trailing_metadata([("x-echo", key)])
        context.set_compression(grpc.Compression.Gzip)
        for request in requests:
            yield request + key.encode()

    def echo(socket):
        key = note(socket.request.headers["Authorization"])
        for message in socket:
            socket.pong(key)
            socket.send([message, key[:15], key[15:]])

    pem = Path(pem_path).read_bytes()
    methods = {"Chat": grpc.stream_stream_rpc_method_handler(chat)}
    server = grpc.server(ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("e", methods)])
    server.add_secure_port(f"{address}:443", grpc.ssl_server_credentials([(pem, pem)]))
    server.start()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem_path)
    with serve_websockets(echo, address, WEBSOCKET_PORT, ssl=tls, open_timeout=300) as websockets:
        print("ready", flush=True)
        websockets.serve_forever()


def call_grpc():
    import grpc

    requests = queue.Queue()
    credentials, compression = grpc.ssl_channel_credentials(), grpc.Compression.Gzip
    with grpc.secure_channel("streams.test", credentials, compression=compression) as channel:
        metadata = [("authorization", os.environ["KEY"])]
        call = channel.stream_stream("/e/Chat")(iter(requests.get, None), 300, metadata)
        for padding in (0, 300_000):
            requests.put(b" " * padding)
            print(next(call)[padding:].decode())
        requests.put(None)
        print(dict(call.trailing_metadata())["x-echo"])


def call_websocket():
    from websockets.sync.client import connect

    url, headers = f"wss://streams.test:{WEBSOCKET_PORT}/", {"Authorization": os.environ["KEY"]}
    with connect(url, additional_headers=headers, open_timeout=300) as socket:
        for padding in (1, 200, 300_000):
            socket.send(" " * padding)
            print(socket.recv(300)[padding:])


if __name__ == "__main__":
    {"serve": serve, "grpc": call_grpc, "websocket": call_websocket}[sys.argv[1]](*sys.argv[2:])
