// totals[series, i] = the sum over a series' chunks of parts[series, chunk, i]. One workgroup per series.

struct Shape { series: u32, n: u32 }

override CHUNK: u32;
override WIDTH: u32;
const COLUMNS = 32u;
const ROWS = 8u;

@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> parts: array<f32>;
@group(0) @binding(2) var<storage, read_write> totals: array<f32>;

var<workgroup> shares: array<array<f32, COLUMNS>, ROWS>;

@compute @workgroup_size(COLUMNS, ROWS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let chunks = (shape.n + CHUNK - 1u) / CHUNK;
    let i = group.y * COLUMNS + thread.x;
    var share = 0.0;
    for (var chunk = thread.y; chunk < chunks && i < WIDTH; chunk += ROWS) {
        share += parts[(group.x * chunks + chunk) * WIDTH + i];
    }
    shares[thread.y][thread.x] = share;
    workgroupBarrier();
    if thread.y == 0u && i < WIDTH {
        for (var row = 1u; row < ROWS; row++) {
            share += shares[row][thread.x];
        }
        totals[group.x * WIDTH + i] = share;
    }
}
