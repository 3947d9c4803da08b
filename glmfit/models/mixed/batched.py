"""Linear algebra on one small matrix or vector for each of N cells, which run along the last axis."""

from collections.abc import Sequence

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.matrix import cell_sums


def concatenated(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def sandwiched(outer: Array, blocks: Array) -> Array:
    """A V A' for one matrix A, and each cell's block V."""
    if outer.shape[1] == 1:
        return (outer * outer.T)[..., None] * blocks
    size, width = outer.shape
    both = (outer[:, None, :, None] * outer[None, :, None, :]).reshape(size * size, width * width)
    return (both @ blocks.reshape(width * width, -1)).reshape(size, size, -1)


def loaded(matrix: Array, vectors: Array) -> Array:
    """One matrix, such as the loadings, times each cell's vector: (..., j, N) → (..., i, N)."""
    return matrix * vectors if matrix.shape[1] == 1 else matrix @ vectors


def group_sums(groups: Groups, values: Array) -> Array:
    """(..., N) → (..., groups)."""
    flat = values.reshape(-1, values.shape[-1])
    return cell_sums(groups.codes, flat, groups.count).reshape(*values.shape[:-1], groups.count)


def matvec(matrices: Array, vectors: Array) -> Array:
    """(i, j, N) times (..., j, N), cell by cell."""
    if matrices.shape[1] == 1:
        return matrices[:, 0] * vectors
    return np.einsum("ijn,...jn->...in", matrices, vectors)


def matmul(left: Array, right: Array) -> Array:
    return left * right if len(right) == 1 else np.einsum("ijn,jkn->ikn", left, right)


def ridged_inverse(blocks: Array) -> tuple[Array, float]:
    """(I + block)⁻¹ for each, and the sum of their log determinants. Gauss–Jordan steps run over all at once."""
    if len(blocks) == 1:
        return 1 / (1 + blocks), float(np.log1p(blocks).sum())
    result, log_det = blocks + np.eye(len(blocks))[..., None], 0.0
    for j in range(len(blocks)):
        pivot, column = result[j, j].copy(), result[:, j].copy()
        log_det += np.log(pivot).sum()
        row = column / pivot
        result -= column[:, None] * row
        result[j] = result[:, j] = row
        result[j, j] = -1 / pivot
    return -result, float(log_det)


def cholesky(matrices: Array) -> Array:
    """The Cholesky factor of each (m, m, N). Where rounding leaves none it is NaN, and the point is not feasible."""
    roots, rest = np.zeros_like(matrices), matrices.copy()
    for j in range(len(matrices)):
        roots[j:, j] = rest[j:, j] / np.sqrt(rest[j, j])
        rest -= roots[:, None, j] * roots[:, j]
    return roots
