"""Run code that you do not trust in microVMs on your own machine.

with Sandbox.create() as box:
    print(box.run("echo hi").stdout)
"""

from sandboxer import errors, models
from sandboxer._async.client import AsyncClient
from sandboxer._async.command import AsyncCommand
from sandboxer._async.files import AsyncFiles, AsyncFileTree
from sandboxer._async.forward import AsyncForward
from sandboxer._async.images import AsyncImages
from sandboxer._async.interpreter import AsyncContexts
from sandboxer._async.sandbox import AsyncSandbox
from sandboxer._async.tunnel import AsyncTunnel
from sandboxer._async.volumes import AsyncVolume, AsyncVolumes
from sandboxer._async.watch import AsyncWatch
from sandboxer._changes import FileChange, Synced
from sandboxer._execution import CodeExecution
from sandboxer._output import Output, Result
from sandboxer._sync.client import Client
from sandboxer._sync.command import Command
from sandboxer._sync.files import Files, FileTree
from sandboxer._sync.forward import Forward
from sandboxer._sync.images import Images
from sandboxer._sync.interpreter import Contexts
from sandboxer._sync.sandbox import Sandbox
from sandboxer._sync.tunnel import Tunnel
from sandboxer._sync.volumes import Volume, Volumes
from sandboxer._sync.watch import Watch
from sandboxer._webhooks import WebhookEvent, verify_webhook
from sandboxer.errors import SandboxerError

__all__ = [
    "AsyncClient",
    "AsyncCommand",
    "AsyncContexts",
    "AsyncFileTree",
    "AsyncFiles",
    "AsyncForward",
    "AsyncImages",
    "AsyncSandbox",
    "AsyncTunnel",
    "AsyncVolume",
    "AsyncVolumes",
    "AsyncWatch",
    "Client",
    "CodeExecution",
    "Command",
    "Contexts",
    "FileChange",
    "FileTree",
    "Files",
    "Forward",
    "Images",
    "Output",
    "Result",
    "Sandbox",
    "SandboxerError",
    "Synced",
    "Tunnel",
    "Volume",
    "Volumes",
    "Watch",
    "WebhookEvent",
    "errors",
    "models",
    "verify_webhook",
]
