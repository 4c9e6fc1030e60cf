// Per chunk of a series: Z'Z for Z = [X y], where X has K columns.
//
// A workgroup takes one chunk and one 4 by 4 block of X'X, which it keeps in registers together with that
// block's share of X'y and y'y. Up to K = 4 there is one block, so the input is read once.

struct Shape { series: u32, n: u32 }

override CHUNK: u32;
override K: u32;
const THREADS = 128u;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> y: array<f32>;
@group(0) @binding(2) var<storage, read> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> moments: array<f32>;  // (series, chunk, K + 1, K + 1)

struct Sums { xx: mat4x4f, xy: vec4f, yy: f32 }

var<workgroup> tree: array<Sums, THREADS>;

fn plus(a: Sums, b: Sums) -> Sums {
    return Sums(a.xx + b.xx, a.xy + b.xy, a.yy + b.yy);
}

// Columns past the last repeat it. Their sums are never stored.
fn columns(row: u32, block: u32) -> vec4f {
    let at = row * K + min(select(0u, 4u * block, K > 4u) + vec4u(0u, 1u, 2u, 3u), vec4u(K - 1u));
    return vec4f(x[at.x], x[at.y], x[at.z], x[at.w]);
}

// One row's terms. Rows past the end load the last instead, so that no load waits on a branch.
fn terms(row: u32, end: u32, block: vec2u) -> Sums {
    let at = min(row, end - 1u);
    let a = select(vec4f(0.0), columns(at, block.x), row < end);
    let b = columns(at, block.y);
    let response = select(0.0, y[at], row < end);
    return Sums(mat4x4f(a * b.x, a * b.y, a * b.z, a * b.w), a * response, response * response);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunks = (shape.n + CHUNK - 1u) / CHUNK;
    let series_start = group.x / chunks * shape.n;
    let start = series_start + group.x % chunks * CHUNK;
    let end = min(start + CHUNK, series_start + shape.n);
    var sums = Sums();
    for (var row = start + thread; row < end; row += 2u * THREADS) {
        sums = plus(plus(sums, terms(row, end, group.yz)), terms(row + THREADS, end, group.yz));
    }
    tree[thread] = sums;
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            tree[thread] = plus(tree[thread], tree[thread + half]);
        }
    }
    workgroupBarrier();
    let side = K + 1u;
    let matrix = group.x * side * side;
    let i = 4u * group.y + thread % 4u;
    let j = 4u * group.z + thread / 4u;
    if thread < 16u && i < K && j < K {
        moments[matrix + i * side + j] = tree[0].xx[thread / 4u][thread % 4u];
        if j == 0u {
            moments[matrix + i * side + K] = tree[0].xy[thread % 4u];
            moments[matrix + K * side + i] = tree[0].xy[thread % 4u];
        }
        if i + j == 0u {
            moments[matrix + K * side + K] = tree[0].yy;
        }
    }
}
