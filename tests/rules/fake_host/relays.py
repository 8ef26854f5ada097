"""What a fake agent passes on to something real in this process's own network."""

import contextlib
import os
import signal
import socket
import subprocess
import threading

from clients.agent import DATA_MAX, Type, encode

from fake_host.steps import Refusal


def tunnel(agent, port):
    """A guest's ports are those of loopback."""

    def carry(read, to):
        with contextlib.suppress(OSError):
            while data := read(DATA_MAX):
                to.sendall(data)
        with contextlib.suppress(OSError):
            to.shutdown(socket.SHUT_WR)

    try:
        server = socket.create_connection(("127.0.0.1", port))
    except ConnectionRefusedError as error:
        raise Refusal(text=f"nothing listens on port {port}") from error
    with server:
        agent.connection.sendall(encode(Type.OK))
        back = agent.host.spawn(carry, server.recv, agent.connection)
        carry(agent.reader.read1, server)
        back.join()


def command(agent, argv, first_input):
    """A test's own program stands in for a command, for as long as the guest lasts."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(argv, bufsize=0, start_new_session=True, **pipes)
    sending = threading.Lock()

    def pass_on(stream, pipe):
        offset = 0
        while data := pipe.read(DATA_MAX):
            with sending:
                agent.connection.sendall(
                    encode(Type.OUTPUT, stream=stream, offset=offset, data=data)
                )
            offset += len(data)

    def follow():
        logs = agent.host.spawn(pass_on, 2, process.stderr)
        pass_on(1, process.stdout)
        logs.join()
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        agent.connection.sendall(encode(Type.EXIT, exit_code=ending.si_status))

    def feed(data):
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(data)
            while True:
                process.stdin.write(b"".join(agent.receive()[1]["data"]))

    agent.connection.sendall(encode(Type.OK))
    threads = [agent.host.spawn(follow), agent.host.spawn(feed, first_input)]
    with process:
        with agent.host.changed:
            agent.host.changed.wait_for(lambda: not agent.monitor.is_alive)
        os.killpg(process.pid, signal.SIGKILL)
        for thread in threads:
            thread.join()
