"""One step of learning, in the precision that the device trains in."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..cluster import accelerator, sum_gradients


def optimiser_for(
    trained: Sequence[nn.Parameter], rate_shares: Mapping[nn.Parameter, float]
) -> Any:
    alike = defaultdict(list)
    for parameter in trained:
        # Rounded to a few values, as each group costs the optimiser a call.
        share = float(f"{rate_shares.get(parameter, 1.0):.0e}")
        alike[share, 0.05 * (parameter.ndim > 1)].append(parameter)
    groups = [
        {"params": parameters, "share": share, "weight_decay": decay}
        for (share, decay), parameters in alike.items()
    ]
    return accelerator().prepare_optimizer(torch.optim.AdamW(groups, fused=True), False)


def learn(
    loss_of: Callable[[], Tensor],
    share: float,
    trained: Sequence[nn.Parameter],
    optimiser: Any,
    rate: float,
) -> tuple[Tensor, Tensor]:
    """Each process takes its `share` of the batch. Gives the loss, and the gradient's norm."""
    cluster, loss = accelerator(), torch.zeros((), device=accelerator().device)
    for group in optimiser.param_groups:
        group["lr"] = rate * group["share"]
    optimiser.zero_grad()
    if share:
        with cluster.autocast():
            loss = loss_of()
        cluster.backward(loss * share)
    if cluster.num_processes > 1:
        sum_gradients(trained)
    cluster.unscale_gradients(optimiser)
    norm = nn.utils.clip_grad_norm_(trained, 2.0)
    optimiser.step()
    return loss.detach().float(), norm
