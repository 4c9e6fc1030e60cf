// A plain copy, whose speed is the device's ceiling. A workgroup moves 4 KiB, and a row of 256 of them 1 MiB.

@group(0) @binding(0) var<storage, read> source: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> copy: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = id.y * 65536u + id.x;
    if at < arrayLength(&source) {
        copy[at] = source[at];
    }
}
