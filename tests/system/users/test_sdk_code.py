"""Both SDKs with the code interpreter of a real guest."""

from pathlib import Path

import pytest
from sandboxer import Client, Sandbox, errors

pytestmark = pytest.mark.long
CASES = Path(__file__).with_name("sdk_cases.mjs")


def url_of(daemon):
    return (daemon.home / "endpoint").read_text().strip()


def test_python(daemon, interpreter):
    with (
        Client(url_of(interpreter), interpreter.key) as client,
        Sandbox.create(client=client, image="interpreter", memory_mib=1024, pull=False) as box,
    ):
        heard = []
        run = box.run_code("x = 6; print('hi')", on_stdout=heard.append)
        assert (run.stdout, "".join(heard), run.text, run.error) == ("hi\n", "hi\n", None, None)
        assert box.run_code("x * 7").text == "42"
        assert box.run_code("1 / 0").error.name == "ZeroDivisionError"
        assert box.run_code("import os; os.environ['A']", env={"A": "b"}).text == "'b'"
        plot = box.run_code("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()")
        assert plot.results[0].png.startswith(b"\x89PNG")

        assert box.run_code("import time; time.sleep(600)", timeout_ms=1000).timed_out
        slow = "print('asleep', flush=True); time.sleep(600)"
        run = box.run_code(slow, on_stdout=lambda _: box.contexts.interrupt("python"))
        assert (run.error.name, run.timed_out) == ("KeyboardInterrupt", False)
        assert box.run_code("x").text == "6"

        context = box.contexts.create(language="bash", cwd="/tmp")
        assert context in box.contexts.list()
        box.run_code("y=1", context=context)
        assert box.run_code('echo "$PWD $y"', context=context).stdout == "/tmp 1\n"
        box.contexts.restart(context)
        assert box.run_code('echo "[$y]"', context=context).stdout == "[]\n"
        box.contexts.delete(context)
        with pytest.raises(errors.NotFoundError):
            box.run_code("true", context=context)


def test_typescript(daemon, interpreter, run_node):
    run_node(CASES, "code", url_of(interpreter), interpreter.key)
