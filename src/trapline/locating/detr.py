"""DETR with a ResNet-50 (Carion et al. 2020), trained on COCO, as a finder of animals, people and vehicles.

It is run here from the published weights. Merely installing `transformers` makes Lightning import it in every training.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from trapline.data.boxes import cxcywh_to_xyxy
from trapline.data.detections import Found
from trapline.errors import TraplineError
from trapline.hardware import best_device, keep_freed_memory

COCO_IDS = {"animal": list(range(16, 26)), "person": [1], "vehicle": [2, 3, 4, 6, 8]}
"""COCO has no opossum, and spreads one over cat, dog and bear: so a category's classes are summed."""
_BACKBONE = "model.backbone.conv_encoder.model."
_HEADS, _LAYERS, _WIDTH = 8, 6, 256
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LEAST_CONFIDENCE = 0.02


class Detr:
    def __init__(self, weights: Path) -> None:
        keep_freed_memory()
        self.device, resnet = best_device(), resnet50()
        resnet.fc = nn.Identity()
        try:
            self.weights = load_file(weights, str(self.device))
            names = [name for name in resnet.state_dict() if "num_batches" not in name]
            resnet.load_state_dict({name: self.weights.pop(_BACKBONE + name) for name in names}, strict=False)
        except Exception as error:  # What the reader raises on a foreign file depends on its first bytes.
            raise TraplineError(f"{weights} does not hold DETR's weights. Correct locate.detr_weights.") from error
        self.backbone = nn.Sequential(*list(resnet.children())[:-2]).eval().to(self.device)

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Found]:
        found = []
        for picture in pictures:
            chances, cxcywh_norm = self.queries(picture)
            scores = np.stack([chances[:, ids].sum(axis=1) for ids in COCO_IDS.values()], axis=1)
            confidence = scores.sum(axis=1)
            rows = np.argsort(-confidence, kind="stable")[: np.sum(confidence >= _LEAST_CONFIDENCE)]
            xyxy_norm = cxcywh_to_xyxy(cxcywh_norm[rows]).clip(0, 1)
            found.append(Found(xyxy_norm, confidence[rows], scores[rows] / confidence[rows, None], rows))
        return found

    @torch.no_grad()
    def queries(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of the 100 queries: the chance of each COCO class, and a box."""
        pixels = torch.tensor((picture / 255 - _MEAN) / _DEVIATION, dtype=torch.float32, device=self.device)
        features = self.backbone(pixels[None].permute(0, 3, 1, 2))[0]
        places = _sines(*features.shape[1:]).to(self.device)
        memory = self._linear("model.input_projection", features.flatten(1).T)
        for layer in (f"model.encoder.layers.{number}" for number in range(_LAYERS)):
            memory = self._feed(layer, self._attend(f"{layer}.self_attn", memory, places, memory, places))
        queries = self.weights["model.query_position_embeddings.weight"]
        state = torch.zeros_like(queries)
        for layer in (f"model.decoder.layers.{number}" for number in range(_LAYERS)):
            state = self._attend(f"{layer}.self_attn", state, queries, state, queries)
            state = self._feed(layer, self._attend(f"{layer}.encoder_attn", state, queries, memory, places))
        boxes = state = self._norm("model.decoder.layernorm", state)
        for number, activation in enumerate((F.relu, F.relu, F.sigmoid)):
            boxes = activation(self._linear(f"bbox_predictor.layers.{number}", boxes))
        return self._linear("class_labels_classifier", state).softmax(-1).cpu().numpy(), boxes.cpu().numpy()

    def _attend(self, name: str, state: Tensor, places: Tensor, other: Tensor, other_places: Tensor) -> Tensor:
        query, key, value = (
            self._linear(f"{name}.{part}_proj", tokens).view(1, len(tokens), _HEADS, -1).transpose(1, 2)
            for part, tokens in (("q", state + places), ("k", other + other_places), ("v", other))
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(state.shape)
        return self._norm(f"{name}_layer_norm", state + self._linear(f"{name}.out_proj", mixed))

    def _feed(self, layer: str, state: Tensor) -> Tensor:
        hidden = F.relu(self._linear(f"{layer}.fc1", state))
        return self._norm(f"{layer}.final_layer_norm", state + self._linear(f"{layer}.fc2", hidden))

    def _linear(self, name: str, tokens: Tensor) -> Tensor:
        return F.linear(tokens, self.weights[f"{name}.weight"].flatten(1), self.weights[f"{name}.bias"])

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, (_WIDTH,), self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])


def _sines(rows: int, columns: int) -> Tensor:
    """Each cell's position embedding: half for its row and half for its column, as shares of a full turn."""
    turns = torch.cartesian_prod(*(torch.arange(1, count + 1) / count for count in (rows, columns)))
    angles = 2 * math.pi * turns[..., None] / 10_000 ** (torch.arange(_WIDTH // 4) / (_WIDTH // 4))
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
