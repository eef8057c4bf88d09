"""Equation 6: tracking a symmetric pair by linear programming (section 3.3)."""

from typing import Any

import highspy
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.symmetric_parts.lattice import FORBIDDEN, Lattice, compute_tracklet_bounds
from symtrack_ros.symmetric_parts.pair_bounds import TOLERANCE, compute_pair_bounds

PRUNING_SLACK = 1e-4  # keeps the tracklets of the best known solution in spite of rounding
MAX_BRANCHING_FRAMES = 100  # a longer window has too many conflicts for a few subproblems to resolve
ITERATIONS_PER_NODE = 50  # converts the simplex iteration limit to a node limit for branch and cut


def track_pair(lattice: Lattice, max_subproblems: int, max_iterations: int) -> tuple[Array, bool]:
    """The (2, F) paths that maximize equation 6, and whether that is proven. They are always feasible.

    Branch and bound runs first, on up to `max_subproblems`. If one remains open, HiGHS solves the LP over the
    tracklets that can still improve on the best known solution.
    """
    node_scores, motion_scores, _ = lattice
    paths, penalized_scores = np.empty(node_scores.shape[:2], np.int64), np.empty_like(node_scores)
    upper, lower, row = compute_pair_bounds(*lattice, -1e30, paths, penalized_scores)
    subproblems = [] if upper - lower <= TOLERANCE else _branch_on_exclusion(lattice, row)
    for _ in range(max_subproblems - 1 if len(motion_scores) < MAX_BRANCHING_FRAMES else 0):
        if not subproblems:
            break
        subproblem = subproblems.pop()
        branch_upper, lower, row = compute_pair_bounds(*subproblem, lower, paths, np.empty_like(node_scores))
        subproblems += [] if branch_upper - lower <= TOLERANCE else _branch_on_exclusion(subproblem, row)
    if not subproblems:
        return paths, True
    bounds = np.array([compute_tracklet_bounds(scores, motion_scores) for scores in penalized_scores])
    reduced_cost = bounds.max(axis=(1, 2, 3, 4), keepdims=True) - bounds
    tracklets = np.argwhere(upper - reduced_cost >= lower - PRUNING_SLACK)
    solution = solve_pair_lp(lattice, tracklets, max_iterations)
    return (paths, False) if solution is None else (solution, True)


def _branch_on_exclusion(lattice: Lattice, row: int) -> list[Lattice]:
    """Two subproblems: the nodes of exclusion `row` are forbidden to the left part, or to the right part."""
    frame, *masks = lattice.exclusions[row].tolist()
    subproblems = []
    for side, mask in enumerate(masks):
        node_scores = lattice.node_scores.copy()
        node_scores[side, frame, (mask >> np.arange(node_scores.shape[2]) & 1) > 0] = FORBIDDEN
        subproblems.append(Lattice(node_scores, lattice.motion_scores, lattice.exclusions))
    return subproblems


def solve_pair_lp(lattice: Lattice, tracklets: Array, max_iterations: int) -> Array | None:
    """The best (2, F) paths over `tracklets`, rows of (side, f, i, j, k); None beyond `max_iterations`."""
    solver = highspy.Highs()
    options: dict[str, Any] = {
        "output_flag": False,
        "threads": 1,
        "presolve": "off",
        "mip_rel_gap": 0.0,
        "mip_heuristic_run_feasibility_jump": False,  # takes longer than the rest of the solve
        "simplex_iteration_limit": max_iterations,
        "mip_max_nodes": max_iterations // ITERATIONS_PER_NODE,
    }
    for name, value in options.items():
        solver.setOptionValue(name, value)
    solver.passModel(_build_lp(lattice, tracklets))
    flow = _run_solver(solver)
    if flow is not None and np.abs(flow - flow.round()).max() > 1e-6:  # fractional: branch and cut
        columns = np.arange(len(flow), dtype=np.int32)
        solver.changeColsIntegrality(len(flow), columns, np.ones(len(flow), np.uint8))
        flow = _run_solver(solver)
    if flow is None:
        return None
    side, frame, *nodes = tracklets[flow > 0.5].T
    paths = np.empty(lattice.node_scores.shape[:2], np.int64)
    for offset, node in enumerate(nodes):
        paths[side, frame + offset] = node
    return paths


def _run_solver(solver: highspy.Highs) -> Array | None:
    solver.run()
    optimal = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return np.array(solver.getSolution().col_value) if optimal else None


def _build_lp(lattice: Lattice, tracklets: Array) -> highspy.HighsLp:
    """Equation 6, with one column for each tracklet and three types of row.

    Uniqueness: each part's first tracklets carry a flow of 1, which continuity extends to all frames.
    Continuity: the flow into an arc (j, k) equals the flow out of it.
    Mutual exclusion: the flow of both parts through the nodes at one location is at most 1.
    """
    node_scores, motion_scores, exclusions = lattice
    side, f, i, j, k = tracklets.T
    step_count, node_count = motion_scores.shape[:2]
    column_count = len(tracklets)
    column, is_first, is_last = np.arange(column_count), f == 0, f == step_count - 1
    # Row ids: 0 and 1 for uniqueness, then one for each arc, then one for each exclusion.
    arc_shape = (2, step_count + 1, node_count, node_count)
    inflow_id = 2 + np.ravel_multi_index((side, f + 1, j, k), arc_shape)
    outflow_id = np.where(is_first, side, 2 + np.ravel_multi_index((side, f, i, j), arc_shape))
    first_exclusion_id = 2 + int(np.prod(arc_shape))
    exclusion_rows, exclusion_columns = _find_exclusion_members(exclusions, side, f + 2, k)
    entries = (
        (outflow_id, column, np.ones(column_count)),
        (inflow_id[~is_last], column[~is_last], -np.ones((~is_last).sum())),
        (first_exclusion_id + exclusion_rows, exclusion_columns, np.ones(len(exclusion_columns))),
    )
    entry_ids, entry_columns, entry_values = map(np.concatenate, zip(*entries, strict=True))
    row_ids, entry_rows = np.unique(entry_ids, return_inverse=True)
    order = np.argsort(entry_columns, kind="stable")
    initial_scores = is_first * (node_scores[side, 0, i] + node_scores[side, 1, j])

    lp: Any = highspy.HighsLp()
    lp.num_col_, lp.num_row_, lp.sense_ = column_count, len(row_ids), highspy.ObjSense.kMaximize
    lp.col_cost_ = motion_scores[f, i, j, k] + node_scores[side, f + 2, k] + initial_scores
    lp.col_lower_, lp.col_upper_ = np.zeros(column_count), np.ones(column_count)
    lp.row_lower_ = 1.0 * (row_ids < 2)
    lp.row_upper_ = 1.0 * ((row_ids < 2) | (row_ids >= first_exclusion_id))
    lp.a_matrix_.start_ = np.searchsorted(entry_columns[order], np.arange(column_count + 1))
    lp.a_matrix_.index_, lp.a_matrix_.value_ = entry_rows[order], entry_values[order]
    return lp


def _find_exclusion_members(exclusions: Array, side: Array, frame: Array, node: Array) -> tuple[Array, Array]:
    """The pairs (row, n) for which node n is in that row of `exclusions`, which are sorted by frame."""
    start, stop = np.searchsorted(exclusions[:, 0], [frame, frame + 1])
    index, offset = np.nonzero(np.arange((stop - start).max()) < (stop - start)[:, None])
    row = start[index] + offset
    is_member = (exclusions[row, 1 + side[index]] >> node[index] & 1) > 0
    return row[is_member], index[is_member]
