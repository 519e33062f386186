"""A head that gives several candidates, each as a score and then a value for every target.

Where the future has several branches, one answer would lie between them. With no candidates a head gives one value a
target, and the same functions serve it.
"""

import torch
from torch import Tensor
from torch.nn import functional

from pipelines.recipes import Recipe

# The rest of the loss goes by probability, so that the candidate which drives learns from every frame.
_WINNERS_SHARE = 0.5
_CHOOSING_WEIGHT = 0.03


def total_loss(recipe: Recipe, outputs: Tensor, labels: Tensor, importance: Tensor) -> Tensor:
    """The sum over every label that there is, from outputs as (sample, output) and labels as (sample, target)."""
    known = labels.isfinite()
    if not recipe.candidates:
        return (recipe.loss(outputs, labels.nan_to_num()) * known * importance).sum()
    scores, values = _split(outputs, recipe.candidates)
    each = recipe.loss(values.flatten(0, 1), labels.nan_to_num().repeat_interleave(recipe.candidates, dim=0))
    losses = (each.view_as(values) * (known * importance)[:, None]).sum(2)
    least, winners = losses.min(1)
    expected = (losses * scores.detach().softmax(1)).sum(1)
    choosing = functional.cross_entropy(scores, winners, reduction="none") * known.sum(1)
    return (_WINNERS_SHARE * least + (1 - _WINNERS_SHARE) * expected + _CHOOSING_WEIGHT * choosing).sum()


def likeliest(outputs: Tensor, candidates: int) -> Tensor:
    """(sample, target)."""
    if not candidates:
        return outputs
    scores, values = _split(outputs, candidates)
    return values.take_along_dim(scores.argmax(1)[:, None, None], dim=1)[:, 0]


def with_probabilities(outputs: Tensor, candidates: int) -> Tensor:
    """The outputs as a bundle gives them."""
    if not candidates:
        return outputs
    scores, values = _split(outputs, candidates)
    return torch.cat([scores.softmax(1)[..., None], values], dim=2).flatten(1)


def _split(outputs: Tensor, candidates: int) -> tuple[Tensor, Tensor]:
    each = outputs.unflatten(1, (candidates, -1))
    return each[..., 0], each[..., 1:]
