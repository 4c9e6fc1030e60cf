// Per chunk of a series: sum r^2, pi/2 sum |r[t] r[t-1]|, n/3 sum r^4, and sum r^2 over r > 0 and r < 0.
//
// A workgroup takes one chunk, with neighbouring threads on neighbouring returns, and adds its threads'
// sums as a tree. No sum has more than 32 terms in a row, which keeps float32 accurate without compensation.

struct Shape { series: u32, n: u32 }

override CHUNK: u32;
const THREADS = 128u;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> returns: array<f32>;
@group(0) @binding(2) var<storage, read_write> measures: array<f32>;  // (series, chunk, 5)

var<workgroup> tree: array<vec4f, THREADS>;

// Four returns, zero where `wanted` is false. Those load the series' first, so that no load waits on a branch.
fn four(row: u32, t: vec4u, wanted: vec4<bool>) -> vec4f {
    let at = row + select(vec4u(0u), t, wanted);
    return select(vec4f(0.0), vec4f(returns[at.x], returns[at.y], returns[at.z], returns[at.w]), wanted);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let chunks = (shape.n + CHUNK - 1u) / CHUNK;
    let row = group.x / chunks * shape.n;
    let start = group.x % chunks * CHUNK;
    let end = min(start + CHUNK, shape.n);
    var sums = vec4f(0.0);
    for (var first = start + thread; first < end; first += 4u * THREADS) {
        let t = first + vec4u(0u, 1u, 2u, 3u) * THREADS;
        let r = four(row, t, t < vec4u(end));
        let before = four(row, t - 1u, t - 1u < vec4u(end - 1u));  // t = 0 wraps around, and has none.
        let up = max(r, vec4f(0.0));
        let down = min(r, vec4f(0.0));
        sums += vec4f(dot(abs(r), abs(before)), dot(r * r, r * r), dot(up, up), dot(down, down));
    }
    tree[thread] = sums;
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            tree[thread] += tree[thread + half];
        }
    }
    if thread == 0u {
        let total = tree[0];
        let at = 5u * group.x;
        measures[at] = total.z + total.w;
        measures[at + 1u] = total.x * 1.5707963267948966;
        measures[at + 2u] = total.y * (f32(shape.n) / 3.0);
        measures[at + 3u] = total.z;
        measures[at + 4u] = total.w;
    }
}
