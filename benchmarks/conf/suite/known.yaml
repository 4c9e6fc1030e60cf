name: known
_target_: known.Known
grid: {kind: [interpreter, memory], scale: 1, tenth_call_scale: 1}
