"""A small PyTorch model that saves a checkpoint every ten steps. It knows nothing of janus."""

import tempfile
from collections import OrderedDict

import torch
from torch import nn

torch.set_num_threads(1)
layers = OrderedDict(
    embed=nn.Embedding(20_000, 256),
    up=nn.Linear(256, 1024),
    act=nn.GELU(),
    down=nn.Linear(1024, 256),
    norm=nn.LayerNorm(256),
)
model = nn.Sequential(layers)
model.embed.requires_grad_(False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for step in range(1, 36):
    model(torch.randint(20_000, (256,))).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 10 == 0:
        with tempfile.TemporaryFile() as file:
            torch.save(model.state_dict(), file)
