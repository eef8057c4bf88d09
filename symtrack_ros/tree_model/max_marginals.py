"""Equation 8: max-marginals of equation 7, by max-sum message passing on the tree of parts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from symtrack_ros.arrays import Array
from symtrack_ros.results import Candidates
from symtrack_ros.tree_model.springs import Springs, compute_link_scores

MessageFunction = Callable[[Any, int, Array, bool], Array]
"""(springs, part, scores, upward): for each state at one end of a part's spring, the maximum over the other.

If `upward`, `scores` are the part's and the result is its parent's; otherwise the reverse.
"""


@register_jitable(inline="always")
def pass_messages_upward(
    parents: Array, appearance: Array, compute_message: MessageFunction, springs: Any
) -> tuple[Array, list[Array]]:
    """The (P, ...) best score of each state with its descendants, and the messages, the last part's first."""
    beliefs, messages = appearance.copy(), []
    for part in range(len(parents) - 1, 0, -1):
        messages.append(compute_message(springs, part, beliefs[part], True))
        parent_beliefs = beliefs[parents[part]]
        parent_beliefs += messages[-1]  # through a view: Numba takes seconds to compile a slice assignment
    return beliefs, messages


@register_jitable(inline="always")
def compute_max_marginals(
    parents: Array, appearance: Array, compute_message: MessageFunction, springs: Any
) -> tuple[Array, Array]:
    """Equation 8 in two passes, for (P, ...) `appearance` scores over a state space of any shape.

    Returns the max-marginals and the subtree scores, which are the contribution of each part's descendants.
    """
    beliefs, messages = pass_messages_upward(parents, appearance, compute_message, springs)
    subtree = beliefs - appearance
    for part in range(1, len(parents)):
        part_beliefs = beliefs[part]
        part_beliefs += compute_message(springs, part, beliefs[parents[part]] - messages.pop(), False)
    return beliefs, subtree


@njit(cache=True)
def compute_sparse_max_marginals(parents: Array, appearance: Array, links: Array) -> tuple[Array, Array]:
    """`compute_max_marginals` for (P, K, T) states with the (P, K, T, K, T) spring scores `links`."""
    return compute_max_marginals(parents, appearance, compute_sparse_message, links)


@njit(cache=True, fastmath=True)
def compute_sparse_message(links: Array, part: int, scores: Array, upward: bool) -> Array:
    """The `MessageFunction` for tabulated spring scores."""
    state_count = scores.size
    table, source_scores = links[part].reshape(state_count, state_count), scores.reshape(state_count)
    message = np.empty(state_count, scores.dtype)
    for target in range(state_count):
        best_score = -1e30
        for source in range(state_count):
            link = table[source, target] if upward else table[target, source]
            best_score = max(best_score, source_scores[source] + link)
        message[target] = best_score
    return message.reshape(scores.shape)


def find_best_pose(candidates: Candidates, springs: Springs) -> Array:
    """(P,) the slot of each part in the pose that maximizes equation 7."""
    links, parents = compute_link_scores(candidates, springs), springs.skeleton.parents
    beliefs = candidates.appearance + compute_sparse_max_marginals(parents, candidates.appearance, links)[1]
    states: list[tuple[int, int]] = []
    for part, parent in enumerate(parents):
        scores = beliefs[part] + (links[part, :, :, states[parent][0], states[parent][1]] if part else 0)
        states.append(divmod(int(scores.argmax()), scores.shape[1]))
    return np.array([slot for slot, _ in states])
