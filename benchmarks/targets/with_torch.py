"""Workloads whose processes are dear to start."""

import time

import torch
from loop import loop as plain_loop


def loop(scale=1.0):
    plain_loop(scale)


def kernel(scale=1.0):
    """About 130 us on an H100."""
    source = torch.rand(round(48_000_000 * scale), device="cuda")
    target = torch.empty_like(source)
    yield lambda: torch.mul(source, 2, out=target).shape


def training_step(autocast=False):
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer, batch = torch.optim.AdamW(model.parameters()), torch.rand(32, 256, 256, device="cuda")

    def step():
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    yield step


class Sleepy:
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        time.sleep(0.002)
        return index


def loader(workers=0):
    batches = iter(torch.utils.data.DataLoader(Sleepy(), num_workers=workers))
    yield lambda: next(batches).shape
