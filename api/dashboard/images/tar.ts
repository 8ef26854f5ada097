// Writing a GNU tar archive. It refers to the files, so they are read only as it is sent.

export interface Member {
  name: string;
  mode: number;
  content: Blob;
}

const BLOCK = 512;
const NAME_MAX = 100;
const [FILE, LONG_NAME] = ["0", "L"];

const encode = (text: string) => new TextEncoder().encode(text);

function record(type: string, { name, mode, content }: Member): BlobPart[] {
  const header = new Uint8Array(BLOCK);
  const put = (offset: number, digits: number, value: number) =>
    header.set(encode(`${value.toString(8).padStart(digits, "0")}\0`), offset);
  const modifiedMs = content instanceof File ? Math.max(content.lastModified, 0) : 0;

  header.set(encode(name).subarray(0, NAME_MAX));
  put(100, 7, mode);
  put(108, 7, 0); // owner
  put(116, 7, 0); // group
  put(124, 11, content.size);
  put(136, 11, Math.floor(modifiedMs / 1000));
  header.set(encode(`        ${type}`), 148); // the checksum counts itself as spaces
  header.set(encode("ustar  "), 257);
  put(
    148,
    6,
    header.reduce((total, byte) => total + byte, 0),
  );
  return [header, content, new Uint8Array((BLOCK - (content.size % BLOCK)) % BLOCK)];
}

function longName(name: string): BlobPart[] {
  const content = new Blob([name, "\0"]);
  return content.size > NAME_MAX
    ? record(LONG_NAME, { name: "././@LongLink", mode: 0, content })
    : [];
}

/** Each member has less than 8 GiB. */
export function tar(members: Member[]): Blob {
  const parts = members.flatMap((member) => [...longName(member.name), ...record(FILE, member)]);
  return new Blob([...parts, new Uint8Array(2 * BLOCK)]);
}
