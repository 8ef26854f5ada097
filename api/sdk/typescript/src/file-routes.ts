// The operations on files, which a sandbox and a volume have under different names.
import type { Operations } from "./generated/operations.js";

export function sandboxRoutes(client: Operations, id: string) {
  return {
    read: client.readFile.bind(client, id),
    write: client.writeFile.bind(client, id),
    list: client.listFiles.bind(client, id),
    stat: client.statFile.bind(client, id),
    mkdir: client.makeDirectory.bind(client, id),
    move: client.moveFile.bind(client, id),
    remove: client.removeFile.bind(client, id),
    getArchive: client.getArchive.bind(client, id),
    putArchive: client.putArchive.bind(client, id),
    tree: client.listTree.bind(client, id),
  };
}

export type FileRoutes = ReturnType<typeof sandboxRoutes>;

export function volumeRoutes(client: Operations, id: string): FileRoutes {
  return {
    read: client.readVolumeFile.bind(client, id),
    write: client.writeVolumeFile.bind(client, id),
    list: client.listVolumeFiles.bind(client, id),
    stat: client.statVolumeFile.bind(client, id),
    mkdir: client.makeVolumeDirectory.bind(client, id),
    move: client.moveVolumeFile.bind(client, id),
    remove: client.removeVolumeFile.bind(client, id),
    getArchive: client.getVolumeArchive.bind(client, id),
    putArchive: client.putVolumeArchive.bind(client, id),
    tree: client.listVolumeTree.bind(client, id),
  };
}
