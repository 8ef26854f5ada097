"""How the SDKs run code and work its contexts, against a stand-in for the daemon."""

import base64

import pytest
from harness.common import MIB, eventually
from harness.stand_in import StandIn, events, hold
from sandboxer import errors
from sdk_players import FLAVORS, Player, settled

CODE = "/v1/sandboxes/b/code"
CONTEXT = {"id": "c", "language": "bash", "cwd": "/w"}
FINISHED = {"type": "finished", "executionCount": 3, "timedOut": False, "truncated": False}
RAISED = {"name": "ValueError", "value": "no", "traceback": "line 1"}


def printed(text, stream="stdout"):
    return {"type": "printed", "stream": stream, "text": text}


def shown(main=False, **forms):
    return {"type": "result", "result": {"main": main, **forms}}


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {"GET /v1/sandboxes/b": {"id": "b"}}
        yield server


@pytest.fixture(params=FLAVORS)
def player(request, server, run_node):
    return Player(request.param, server.url, run_node)


def test_code_and_its_contexts(server, player):
    picture = shown(text="plot", png=base64.b64encode(b"\x89PNG").decode())
    lines = printed("a"), printed("e", "stderr"), picture, printed("é"), shown(True, text="42")
    server.answers |= {
        f"POST {CODE}": events(*lines, FINISHED | {"error": RAISED, "timedOut": True}),
        f"POST {CODE}/contexts": CONTEXT,
        f"GET {CODE}/contexts": {"contexts": [CONTEXT]},
        f"POST {CODE}/contexts/python/interrupt": 204,
        f"POST {CODE}/contexts/c/restart": 204,
        f"DELETE {CODE}/contexts/c": 204,
    }

    async def python(client, box):
        context = await settled(box.contexts.create(language="bash", cwd="/w"))
        assert await settled(box.contexts.list()) == [context]
        heard = []
        how = dict.fromkeys(["on_stdout", "on_stderr", "on_result"], heard.append)
        run = await settled(
            box.run_code("x", context=context, env={"a_b": "1"}, timeout_ms=5, **how)
        )
        assert heard == ["a", "e", run.results[0], "é", run.results[1]]
        assert (run.stdout, run.stderr, run.text, run.results[0].png) == (
            "aé",
            "e",
            "42",
            b"\x89PNG",
        )
        assert (run.error.name, run.execution_count) == ("ValueError", 3)
        assert (run.timed_out, run.truncated) == (True, False)
        await settled(box.contexts.interrupt("python"))
        await settled(box.contexts.restart(context))
        await settled(box.contexts.delete(context))

    player.play("code", python)
    sent = {"code": "x", "context": "c", "env": {"a_b": "1"}, "timeoutMs": 5}
    assert server.got(f"POST {CODE}")[0].json() == sent
    assert server.got(f"POST {CODE}/contexts")[0].json() == {"language": "bash", "cwd": "/w"}
    assert len(server.changes()) == 5


def test_code_that_floods_breaks_off_or_is_given_up(server, player):
    server.answers[f"POST {CODE}"] = [
        events(printed("0123456789"), shown(png="x"), FINISHED),
        events(*[shown(text="x" * 6 * MIB)] * 3, FINISHED),
        events(printed("a")),
        events({"type": "error", "error": {"code": "not_found", "message": "no context"}}),
        events(printed("a"), then=hold),
    ]

    async def python(client, box):
        run = await settled(box.run_code("x", max_output=4))
        assert (run.stdout, run.truncated) == ("01\n[... 6 bytes left out ...]\n89", True)
        assert run.text is run.error is None and not run.results[0].png
        heard = []
        run = await settled(box.run_code("x", on_result=heard.append))
        assert (len(heard), len(run.results), run.truncated) == (3, 2, True)
        for failure in errors.ConnectionFailedError, errors.NotFoundError, ValueError:
            with pytest.raises(failure):
                await settled(box.run_code("x", on_stdout=int if failure is ValueError else None))
        with pytest.raises(TypeError, match="callback"):
            await settled(box.run_code("x", on_result=[]))
        # Leaving is what interrupts the code, so it must not wait for the client's end.
        await settled(client.get_status())

    def once_it_has_left(exchange):
        eventually(lambda: server.got(f"POST {CODE}")[-1].has_left, "the client has left")
        exchange.answer({})

    server.answers["GET /v1/status"] = once_it_has_left
    player.play("unrulyCode", python)
    assert len(server.changes()) == 5
