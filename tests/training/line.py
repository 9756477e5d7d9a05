"""A network that fits a line, importable by DDP's processes."""

import numpy as np
import torch

from trapline.models.network import Lesson, Network

SLOPES = np.array([2, -3, 0.5], np.float32)


class LineLesson(Lesson):
    batch_size = 8

    def __init__(self, name, layers, epochs):
        super().__init__()
        self.name, self.layers, self.epochs = name, layers, epochs

    def __len__(self):
        return 44

    def example(self, index, epoch, rng):
        x = rng.normal(size=3).astype(np.float32)
        return x, x @ SLOPES

    def forward(self, batch):
        return {"error": (self.layers(batch[0])[:, 0] - batch[1]).square().mean()}

    def optimizer(self):
        return torch.optim.SGD(self.parameters(), 0.02, momentum=0.5)

    def schedule(self, optimizer, step, steps_per_epoch):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / (steps_per_epoch * self.epochs))
        return step % 4 != 1

    def average_decay(self, updates):
        return min(0.8, updates / 20)


class Line(Network):
    def __init__(self, dropout=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(3, 1))

    def graphs(self):
        return {}

    def load_pretrained(self, source):
        raise NotImplementedError

    def lessons(self, data):
        yield LineLesson("first", self.layers, 5)
        yield LineLesson("second", self.layers, 5)

    def slopes(self):
        return self.layers[1].weight.detach().cpu().numpy()[0]
