// A kernel in JavaScript, behind the pipe protocol: conv-spec check --exec "node max_pool.js"
const fs = require("fs");

let unread = Buffer.alloc(0);

function readMore() {
  const chunk = Buffer.alloc(1 << 16);
  const size = fs.readSync(0, chunk);
  if (size === 0) process.exit(0);
  unread = Buffer.concat([unread, chunk.subarray(0, size)]);
}

function take(size) {
  while (unread.length < size) readMore();
  const taken = new Uint8Array(unread.subarray(0, size));
  unread = unread.subarray(size);
  return taken;
}

function say(text, values = new Float32Array()) {
  fs.writeFileSync(1, Buffer.concat([Buffer.from(`@conv-spec ${text}\n`), Buffer.from(values.buffer)]));
}

function maxPool(p, x) {
  const out = new Float32Array(p.out_count).fill(-Infinity);
  let at = 0;
  for (let n = 0; n < p.batch; n++)
    for (let i = 0; i < p.out_height; i++)
      for (let j = 0; j < p.out_width; j++, at += p.channels) {
        const top = i * p.stride_h - p.pad_top, left = j * p.stride_w - p.pad_left;
        for (let row = Math.max(top, 0); row < Math.min(top + p.kernel_h, p.height); row++)
          for (let column = Math.max(left, 0); column < Math.min(left + p.kernel_w, p.width); column++) {
            const pixel = ((n * p.height + row) * p.width + column) * p.channels;
            for (let c = 0; c < p.channels; c++) out[at + c] = Math.max(out[at + c], x[pixel + c]);
          }
      }
  return out;
}

["protocol 1", "op max_pool2d", "ready"].forEach((text) => say(text));
for (;;) {
  while (!unread.includes(10)) readMore();
  const pairs = Buffer.from(take(unread.indexOf(10) + 1)).toString().trim().split(" ").slice(1);
  const p = Object.fromEntries(pairs.map((pair) => pair.split("=")).map(([k, v]) => [k, +v]));
  const out = maxPool(p, new Float32Array(take(4 * p.x_count).buffer));
  say(`result ${out.length}`, out);
}
