//! The normal equations of the pose graph, solved by a sparse Cholesky factorisation.

use super::Edge;
use crate::slam::Pose;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::amd;
use faer::sparse::linalg::cholesky::simplicial;
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use nalgebra::{Matrix6, Vector6};
use std::collections::{BTreeMap, BTreeSet};

/// The unknowns of a node: a shift and a turn, along the map's axes.
const DOF: usize = 6;
/// The information that pins the first node, far above any edge's.
const ANCHOR: f64 = 1e12;

/// Each node's place in an order that keeps the factor sparse.
pub(super) fn elimination_order(nodes: usize, edges: &[Edge]) -> Vec<usize> {
    let mut earlier = vec![BTreeSet::new(); nodes];
    for edge in edges {
        earlier[edge.from.max(edge.to)].insert(edge.from.min(edge.to));
    }
    let (mut starts, mut rows) = (vec![0], Vec::new());
    for column in earlier {
        rows.extend(column);
        starts.push(rows.len());
    }
    let pattern = SymbolicSparseColMatRef::new_checked(nodes, nodes, &starts, None, &rows);
    let (mut sequence, mut places) = (vec![0; nodes], vec![0; nodes]);
    let mut memory = MemBuffer::new(amd::order_scratch::<usize>(nodes, rows.len()));
    match amd::order(&mut sequence, &mut places, pattern, amd::Control::default(), MemStack::new(&mut memory)) {
        Ok(_) => places,
        Err(_) => (0..nodes).collect(),
    }
}

/// One Gauss-Newton step for each node; none if the system is singular.
pub(super) fn steps(
    poses: &[Pose],
    edges: &[Edge],
    weight: fn(&Edge, &[Pose]) -> f64,
    places: &[usize],
) -> Option<Vec<Vector6<f64>>> {
    // The blocks on and above the diagonal, by column and then by row.
    let mut columns = vec![BTreeMap::<usize, Matrix6<f64>>::new(); poses.len()];
    let mut right_side = vec![Vector6::zeros(); poses.len()];
    columns[places[0]].insert(places[0], Matrix6::identity() * ANCHOR);
    for edge in edges {
        let information = Matrix6::from_diagonal(&(edge.information() * weight(edge, poses)));
        let lever = poses[edge.from].rotation * edge.measured.translation.vector;
        let mut by_from = -Matrix6::identity();
        by_from.fixed_view_mut::<3, 3>(0, 3).copy_from(&lever.cross_matrix());
        let jacobians = [(places[edge.from], by_from), (places[edge.to], Matrix6::identity())];
        let residual = edge.residual(poses);
        for (row, left) in jacobians {
            let weighted = left.transpose() * information;
            right_side[row] -= weighted * residual;
            for (column, right) in jacobians.iter().filter(|(column, _)| row <= *column) {
                *columns[*column].entry(row).or_insert_with(Matrix6::zeros) += weighted * right;
            }
        }
    }
    let mut solution: Vec<f64> = right_side.iter().flatten().copied().collect();
    solve(&columns, &mut solution)?;
    Some(places.iter().map(|place| Vector6::from_column_slice(&solution[DOF * place..][..DOF])).collect())
}

/// Replaces `vector` by the solution. faer's simplicial routines suit a matrix this sparse, and compile quickly.
fn solve(columns: &[BTreeMap<usize, Matrix6<f64>>], vector: &mut [f64]) -> Option<()> {
    let size = vector.len();
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in 0..size {
        for (&block_row, block) in &columns[column / DOF] {
            for row in (DOF * block_row..DOF * (block_row + 1)).take_while(|&row| row <= column) {
                rows.push(row);
                values.push(block[(row % DOF, column % DOF)]);
            }
        }
        starts.push(rows.len());
    }
    let pattern = SymbolicSparseColMatRef::new_checked(size, size, &starts, None, &rows);
    let mut memory = MemBuffer::new(StackReq::any_of(&[
        simplicial::prefactorize_symbolic_cholesky_scratch::<usize>(size, rows.len()),
        simplicial::factorize_simplicial_symbolic_cholesky_scratch::<usize>(size),
        simplicial::factorize_simplicial_numeric_llt_scratch::<usize, f64>(size),
    ]));
    let stack = MemStack::new(&mut memory);
    let (mut parents, mut counts) = (vec![0; size], vec![0; size]);
    let tree = simplicial::prefactorize_symbolic_cholesky(&mut parents, &mut counts, pattern, stack);
    let symbolic = simplicial::factorize_simplicial_symbolic_cholesky(pattern, tree, &counts, stack).ok()?;
    let mut factor = vec![0.0; symbolic.len_val()];
    let matrix = SparseColMatRef::new(pattern, &values);
    simplicial::factorize_simplicial_numeric_llt(&mut factor, matrix, Default::default(), &symbolic, stack).ok()?;
    let vector = faer::MatMut::from_column_major_slice_mut(vector, size, 1);
    let factor = simplicial::SimplicialLltRef::new(&symbolic, &factor);
    factor.solve_in_place_with_conj(faer::Conj::No, vector, faer::Par::Seq, stack);
    Some(())
}
