// Stands in for Pods and servers.

import { bytesOf } from "../connection.js";
import type { Host } from "../contract.js";
import { ReconcileError } from "../error.js";
import { parseJson } from "../json.js";
import type { Unstructured } from "../kind.js";
import type { Call } from "./run.js";

type Data = string | Uint8Array;
type Server = (sent: Uint8Array) => Data;

/** A call that none of these answers throws. */
export interface Peers {
  /** Answers every exec. */
  exec?: (pod: string, command: string[], stdin: Uint8Array) => { exitCode?: number; stdout?: Data; stderr?: Data };
  /** By Pod. */
  logs?: Readonly<Record<string, string>>;
  /**
   * By `HOST:PORT`. Each is given no bytes as a connection opens, and then each write. A read past what it has
   * returned finds the connection closed.
   */
  servers?: Readonly<Record<string, Server>>;
}

export type PeerCalls = Pick<Host, "exec" | "logs" | "connect" | "startTls" | "send" | "receive" | "close">;

function lacking(what: string, key: keyof Peers): never {
  throw new Error(`no answer to ${what}: give the test's world \`${key}\``);
}

export function peerCalls(peers: Peers, record: (call: Call) => void): PeerCalls {
  const connections = new Map<number, { server: Server; unread: number[] }>();
  let last = 0;
  const parse = (text = "{}") => parseJson(text) as Unstructured;

  function open(number: number) {
    const connection = connections.get(number);
    if (!connection) throw new ReconcileError("Invalid", `this run has no open connection ${number}`);
    return connection;
  }

  return {
    exec(pod, command, stdin, options) {
      record({ op: "exec", pod, command, stdin, options: parse(options) });
      const { exitCode = 0, stdout = "", stderr = "" } = peers.exec?.(pod, command, stdin) ?? lacking("exec", "exec");
      return { exitCode, stdout: bytesOf(stdout), stderr: bytesOf(stderr) };
    },
    logs(pod, options) {
      record({ op: "logs", pod, options: parse(options) });
      return peers.logs?.[pod] ?? lacking(`the logs of ${pod}`, "logs");
    },
    connect(host, port) {
      record({ op: "connect", host, port });
      const server = peers.servers?.[`${host}:${port}`] ?? lacking(`a connection to ${host}:${port}`, "servers");
      connections.set(++last, { server, unread: [...bytesOf(server(new Uint8Array()))] });
      return last;
    },
    startTls(connection, options) {
      record({ op: "startTls", connection, options: parse(options) });
      open(connection);
      return new Uint8Array();
    },
    send(connection, data) {
      record({ op: "send", connection, data });
      const peer = open(connection);
      peer.unread = [...peer.unread, ...bytesOf(peer.server(data))];
    },
    receive: (connection, most) => Uint8Array.from(open(connection).unread.splice(0, most)),
    close: (connection) => connections.delete(connection),
  };
}
