// The blocks of a GNU tar archive, but for its files' bytes.

export const BLOCK_SIZE = 512;
const NAME_SIZE = 100;
const KINDS = { file: "0", hardLink: "1", symlink: "2", folder: "5", name: "L", target: "K" };

export interface Header {
  kind: keyof typeof KINDS;
  name: string;
  mode?: number;
  seconds?: number;
  size?: number;
  target?: string;
}

export function padding(size: number): Buffer {
  return Buffer.alloc((BLOCK_SIZE - (size % BLOCK_SIZE)) % BLOCK_SIZE);
}

function putNumber(field: Buffer, value: number): void {
  const octal = value.toString(8).padStart(field.length - 1, "0");
  if (octal.length < field.length) {
    field.write(`${octal}\0`);
  } else {
    field[0] = 0x80; // the mark of a binary number, as a size from 8 GiB needs
    field.writeBigUInt64BE(BigInt(value), field.length - 8);
  }
}

function block({ kind, name, mode = 0o600, seconds = 0, size = 0, target = "" }: Header): Buffer {
  const bytes = Buffer.alloc(BLOCK_SIZE);
  const field = (offset: number, length: number) => bytes.subarray(offset, offset + length);

  field(0, NAME_SIZE).write(name, "latin1");
  putNumber(field(100, 8), mode);
  putNumber(field(108, 8), 0);
  putNumber(field(116, 8), 0);
  putNumber(field(124, 12), size);
  putNumber(field(136, 12), seconds);
  field(156, 1).write(KINDS[kind]);
  field(157, NAME_SIZE).write(target, "latin1");
  field(257, 8).write("ustar  ");
  field(148, 8).fill(" ");
  const checksum = bytes.reduce((sum, byte) => sum + byte, 0);
  putNumber(field(148, 7), checksum);
  return bytes;
}

function overlong(kind: "name" | "target", text = ""): Buffer[] {
  if (text.length <= NAME_SIZE) return [];
  const content = Buffer.from(`${text}\0`, "latin1");
  const size = content.length;
  return [block({ kind, name: "././@LongLink", size }), content, padding(size)];
}

export function header(fields: Header): Buffer {
  const before = [...overlong("target", fields.target), ...overlong("name", fields.name)];
  return Buffer.concat([...before, block(fields)]);
}
