import os
import shutil

import pytest
from archives import Image
from image_tool import Tool

os.environ["PATH"] += ":/usr/sbin:/sbin"


@pytest.fixture
def tool(tmp_path):
    yield Tool(tmp_path)
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture
def layered(tool):
    """Unpacks an image with these layers."""
    return lambda *layers: tool.unpack(Image(layers).oci())
