"""The check of the layers that `make lint` runs."""

from pathlib import PurePath

import pytest
from check_layers import faults


def faults_in(files):
    return list(faults({PurePath(name): text for name, text in files.items()}))


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("api/store/a.c", "api/core/core.h"),
        ("api/core/a.c", "api/http/server.h"),
        ("api/core/a.c", "api/node/parts.h"),
        ("api/front/v1/a.c", "api/store/store.h"),
        ("api/programs/net/a.c", "api/programs/image/confine.h"),
        ("api/new/a.c", "api/base/job.h"),
        ("lib/base/a.c", "api/model/fault.h"),
    ],
)
def test_an_include_against_the_layers_is_found(path, header):
    (fault,) = faults_in({path: f'#include "{header}"\n'})
    assert path in fault and header in fault


def test_a_cycle_between_folders_is_found():
    one_way = {"vmm/a/x.c": '#include "vmm/b/y.h"\n', "vmm/b/deep/y.c": '#include "vmm/c/z.h"\n'}
    assert not faults_in(one_way)
    (fault,) = faults_in(one_way | {"vmm/c/z.c": '#include "vmm/a/x.h"\n'})
    assert "cycle" in fault and fault.count(" includes ") == 3


def test_sql_is_found_outside_the_store_alone():
    query = 'char quote = \'"\', *sql = "DELETE FROM keys";\n'
    assert faults_in({"api/core/a.c": query}) == ["api/core/a.c: SQL belongs in api/store"]
    assert not faults_in({"api/store/a.c": query, "api/core/a.c": '/* "SELECT" */ "DELETE /v1"'})
