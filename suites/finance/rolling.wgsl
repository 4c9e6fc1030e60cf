// sums[t] = r[t]^2 + ... + r[t - WINDOW + 1]^2, or NaN until a series has WINDOW returns.
//
// All series are taken as one long row: a window that reaches into the series before gives NaN anyway.
// A thread writes four neighbouring sums from aligned loads of four returns, most of which its
// neighbours have just brought into the cache. Nothing is ever subtracted, so a huge return leaves no trace.

struct Shape { series: u32, n: u32 }

override WINDOW: u32;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> returns: array<vec4f>;
// Bits, because Metal compiles with fast math, under which a float need not be able to hold NaN.
@group(0) @binding(2) var<storage, read_write> sums: array<vec4u>;

const LANE = vec4u(0u, 1u, 2u, 3u);
const NAN_BITS = vec4u(0x7fc00000u);

fn earlier(quad: u32, back: u32) -> vec4f {
    return returns[quad - min(back, quad)];
}

// `square` in the lanes whose window holds it. A lag below zero wraps around, and is left out too.
fn within(square: f32, lag: vec4u) -> vec4f {
    return select(vec4f(0.0), vec4f(square), lag < vec4u(WINDOW));
}

// What a quad at either end of the windows adds to each of the four sums.
fn edge(r: vec4f, back: u32) -> vec4f {
    let q = r * r;
    let lag = LANE + 4u * back;
    return within(q.x, lag) + within(q.y, lag - 1u) + within(q.z, lag - 2u) + within(q.w, lag - 3u);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let quad = id.x;
    if 4u * quad >= shape.series * shape.n {
        return;
    }
    let far = max((WINDOW - 1u) / 4u, 1u);
    let ends = edge(returns[quad], 0u) + edge(earlier(quad, far), far) + edge(earlier(quad, far + 1u), far + 1u);
    var middle = vec4f(0.0);
    var back = 1u;
    // Unrolled by hand here and in the other shaders: wgpu's guard against endless loops hinders the driver.
    for (; back + 3u < far; back += 4u) {
        let a = earlier(quad, back);
        let b = earlier(quad, back + 1u);
        let c = earlier(quad, back + 2u);
        let d = earlier(quad, back + 3u);
        middle += a * a + b * b + c * c + d * d;
    }
    for (; back < far; back++) {
        let a = earlier(quad, back);
        middle += a * a;
    }
    let total = ends + (middle.x + middle.y + middle.z + middle.w);
    var bits = bitcast<vec4u>(total);
    let t = (4u * quad) % shape.n;
    if t < WINDOW - 1u || t + 3u >= shape.n {
        bits = select(bits, NAN_BITS, (t + LANE) % shape.n < vec4u(WINDOW - 1u));
    }
    sums[quad] = bits;
}
