// nll[series, set] = 1/2 sum (ln 2pi + ln h + e^2 / h), with e = r - mu,
// h[t] = omega + alpha e[t-1]^2 + beta h[t-1], and h[0] the series' variance.
//
// One thread per job would leave the GPU idle through n dependent steps. But h is linear in its first
// value, so time is cut into segments. Each thread finds how its segment maps h, the maps are chained to
// give every segment its first h, and a second sweep sums the terms. A workgroup takes one series and
// SETS of its parameter sets, whose threads load the same returns.

struct Shape { series: u32, n: u32 }

override P: u32;
override SETS: u32;  // Divides P.
override SEGMENTS: u32;
override THREADS = SETS * SEGMENTS;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> returns: array<vec4f>;
@group(0) @binding(2) var<storage, read> parameters: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> nll: array<f32>;

// A segment turns h into gain * h + offset. Its two sums, of d = r - pivot, go towards the variance.
struct Segment { gain: f32, offset: f32, sum_d: f32, sum_d2: f32 }

var<workgroup> segments: array<Segment, THREADS>;
var<workgroup> shares: array<f32, THREADS>;

// Four steps, each of which turns h into gain * h + offset.
struct Steps { inside: vec4<bool>, e: vec4f, gain: vec4f, offset: vec4f }

// A series need not begin or end with a quad. Steps outside it leave h as it is.
fn steps(quad: u32, row: u32, model: vec4f) -> Steps {
    let inside = 4u * quad + vec4u(0u, 1u, 2u, 3u) - row < vec4u(shape.n);
    let e = select(vec4f(0.0), returns[quad] - model.x, inside);
    let offset = select(vec4f(0.0), model.y + model.z * e * e, inside);
    return Steps(inside, e, select(vec4f(1.0), vec4f(model.w), inside), offset);
}

// h after each of the four steps.
fn advance(h: f32, s: Steps) -> vec4f {
    let first = s.gain.x * h + s.offset.x;
    let second = s.gain.y * first + s.offset.y;
    let third = s.gain.z * second + s.offset.z;
    return vec4f(first, second, third, s.gain.w * third + s.offset.w);
}

@compute @workgroup_size(SETS, SEGMENTS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let job = group.x * P + group.y * SETS + thread.x;
    let model = parameters[job];
    let row = group.x * shape.n;
    let row_end = (row + shape.n + 3u) / 4u;
    let span = (row_end - row / 4u + SEGMENTS - 1u) / SEGMENTS;
    let start = row / 4u + thread.y * span;
    let end = min(start + span, row_end);

    // A pivot among the returns keeps the variance from cancelling, however far mu lies from them.
    let last = row + shape.n - 1u;
    let pivot = 0.5 * (returns[row / 4u][row % 4u] + returns[last / 4u][last % 4u]);
    var own = Segment(1.0, 0.0, 0.0, 0.0);
    for (var quad = start; quad < end; quad++) {
        let s = steps(quad, row, model);
        own.gain *= s.gain.x * s.gain.y * s.gain.z * s.gain.w;
        own.offset = advance(own.offset, s).w;
        let d = select(vec4f(0.0), returns[quad] - pivot, s.inside);
        own.sum_d += dot(d, vec4f(1.0));
        own.sum_d2 += dot(d, d);
    }
    segments[thread.y * SETS + thread.x] = own;
    workgroupBarrier();

    var chained = Segment(1.0, 0.0, 0.0, 0.0);
    for (var index = 0u; index < SEGMENTS; index++) {
        let other = segments[index * SETS + thread.x];
        chained.sum_d += other.sum_d;
        chained.sum_d2 += other.sum_d2;
        if index < thread.y {
            chained.gain *= other.gain;
            chained.offset = other.gain * chained.offset + other.offset;
        }
    }
    let n = f32(shape.n);
    let mean_d = chained.sum_d / n;
    var h = chained.gain * (chained.sum_d2 / n - mean_d * mean_d) + chained.offset;

    var share = 0.0;
    for (var quad = start; quad < end; quad++) {
        let s = steps(quad, row, model);
        let after = advance(h, s);
        let during = vec4f(h, after.xyz);
        share += dot(select(vec4f(0.0), log(during) + s.e * s.e / during, s.inside), vec4f(1.0));
        h = after.w;
    }
    shares[thread.y * SETS + thread.x] = share;
    workgroupBarrier();
    if thread.y == 0u {
        for (var index = 1u; index < SEGMENTS; index++) {
            share += shares[index * SETS + thread.x];
        }
        nll[job] = 0.5 * (share + n * 1.8378770664093453);
    }
}
