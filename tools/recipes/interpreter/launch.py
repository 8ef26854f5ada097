"""launch.py LANGUAGE CONNECTION_FILE: runs one of our Jupyter kernels."""

import importlib
import os
import sys

from ipykernel.kernelapp import IPKernelApp

CLASSES = {
    "python": ("python_kernel", "PythonKernel"),
    "javascript": ("child_kernels", "JavaScriptKernel"),
    "typescript": ("child_kernels", "TypeScriptKernel"),
    "bash": ("child_kernels", "BashKernel"),
}

language, connection_file = sys.argv[1:]
module, name = CLASSES[language]
kernel_class = getattr(importlib.import_module(module), name)
importlib.import_module("rich_forms")
# The user's code may have modules with the same names as ours.
here = sys.path.pop(0)
for loaded_name, loaded in list(sys.modules.items()):
    if loaded_name != "__main__" and os.path.dirname(getattr(loaded, "__file__", "") or "") == here:
        del sys.modules[loaded_name]
options = ["--HistoryManager.enabled=False", "--InteractiveShell.colors=NoColor"]
IPKernelApp.launch_instance(["-f", connection_file, *options], kernel_class=kernel_class)
