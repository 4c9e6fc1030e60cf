// Per chunk of a series: sum r^2, pi/2 sum |r[t] r[t-1]|, n/3 sum r^4, and sum r^2 over r > 0 and r < 0.
//
// A workgroup takes one chunk, with neighbouring threads on neighbouring aligned quads of returns. Only
// a chunk's first and last quad can hold returns of another, so only those pay for masks. No sum has more
// than a few dozen terms in a row, which keeps float32 accurate without compensation.

struct Shape { series: u32, n: u32 }

override CHUNK: u32;
const THREADS = 64u;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> returns: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> measures: array<f32>;  // (series, chunk, 5)

var<workgroup> shares: array<vec4f, THREADS>;

fn terms(r: vec4f, before: vec4f) -> vec4f {
    let up = max(r, vec4f(0.0));
    let down = r - up;
    return vec4f(dot(abs(r), abs(before)), dot(r * r, r * r), dot(up, up), dot(down, down));
}

fn inner(quad: u32) -> vec4f {
    let r = returns[quad];
    return terms(r, vec4f(returns[quad - 1u].w, r.xyz));
}

fn outer(quad: u32, row: u32, start: u32, end: u32) -> vec4f {
    let at = 4u * quad + vec4u(0u, 1u, 2u, 3u);
    let inside = at - start < vec4u(end - start);
    let r = returns[quad];
    let before = select(vec4f(returns[max(quad, 1u) - 1u].w, r.xyz), vec4f(0.0), at == vec4u(row));
    return terms(select(vec4f(0.0), r, inside), select(vec4f(0.0), before, inside));
}

fn four_shares(first: u32, step: u32) -> vec4f {
    return shares[first] + shares[first + step] + shares[first + 2u * step] + shares[first + 3u * step];
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunks = (shape.n + CHUNK - 1u) / CHUNK;
    let row = group.x / chunks * shape.n;
    let start = row + group.x % chunks * CHUNK;
    let end = min(start + CHUNK, row + shape.n);
    let first = start / 4u;
    let last = (end - 1u) / 4u;
    var sums = vec4f(0.0);
    if thread == 0u || (thread == 1u && last > first) {
        sums = outer(select(first, last, thread == 1u), row, start, end);
    }
    var quad = first + 1u + thread;
    for (; quad + 3u * THREADS < last; quad += 4u * THREADS) {
        sums += inner(quad) + inner(quad + THREADS) + inner(quad + 2u * THREADS) + inner(quad + 3u * THREADS);
    }
    for (; quad < last; quad += THREADS) {
        sums += inner(quad);
    }
    shares[thread] = sums;
    workgroupBarrier();
    if thread < 16u {
        shares[thread] = four_shares(thread, 16u);
    }
    workgroupBarrier();
    if thread == 0u {
        let total = four_shares(0u, 1u) + four_shares(4u, 1u) + four_shares(8u, 1u) + four_shares(12u, 1u);
        let at = 5u * group.x;
        measures[at] = total.z + total.w;
        measures[at + 1u] = total.x * 1.5707963267948966;
        measures[at + 2u] = total.y * (f32(shape.n) / 3.0);
        measures[at + 3u] = total.z;
        measures[at + 4u] = total.w;
    }
}
