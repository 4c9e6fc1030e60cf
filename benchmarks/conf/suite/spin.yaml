name: spin
_target_: device_time.Spin
backends: [torch, cupy]
isolation: round
timer: device
warmup: 0.03
sampling: 0.04
grid: {style: null, us: null}
sizes:
  full:
    - {style: [plain, host-work, second-stream], us: [1, 3, 10, 100, 1000]}
    - {style: synchronising, us: 100}
    - {style: self-timed, us: 1000}
