// A request whose connection then leaves HTTP behind, which fetch cannot make.
import * as http from "node:http";
import * as https from "node:https";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";

import { refusal } from "./call.js";

export function upgrade(target: string, token?: string, signal?: AbortSignal): Promise<Socket> {
  const headers = {
    Authorization: `Bearer ${token}`,
    Connection: "Upgrade",
    Upgrade: "sandboxer-tcp",
  };
  const { request } = target.startsWith("https:") ? https : http;

  return new Promise((resolve, reject) => {
    request(target, { headers, signal, agent: false })
      .on("upgrade", (_, socket, early) => {
        socket.allowHalfOpen = true;
        socket.setNoDelay().unshift(early);
        resolve(socket);
      })
      .on("response", (response) => {
        const { statusCode = 0, headers } = response;
        text(response).then(
          (body) => reject(refusal(statusCode, headers["retry-after"], body)),
          reject,
        );
      })
      .on("error", reject)
      .end();
  });
}
