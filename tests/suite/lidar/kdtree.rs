//! The kd-tree and thinning against brute force.

use crate::support::on_both_backends;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use scantrack::Backend;
use scantrack::cloud::{Point, thin};
use scantrack::kdtree::{KdTree, Search};

fn squared_distance(a: &Point, b: &Point) -> f32 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum()
}

fn brute_force(points: &[Point], query: &Point) -> Option<f32> {
    points.iter().map(|point| squared_distance(point, query)).reduce(f32::min)
}

fn cube(rng: &mut Pcg64, count: usize) -> Vec<Point> {
    (0..count).map(|_| std::array::from_fn(|_| rng.random_range(-10.0..10.0))).collect()
}

/// Scattered, coplanar, collinear, on a few places many times over, all alike, and huddled far from an outlier.
const SHAPES: [fn(usize, Point) -> Point; 6] = [
    |_, point| point,
    |_, [x, y, _]| [x, y, 1.0],
    |_, [x, ..]| [x, 2.0 * x, 3.0],
    |_, point| point.map(|value| (value / 8.0).round()),
    |_, _| [1.0, 2.0, 3.0],
    |index, point| if index == 0 { [1e7; 3] } else { point },
];

on_both_backends!(exact_search_equals_brute_force);
fn exact_search_equals_brute_force(backend: Backend) {
    let mut rng = Pcg64::seed_from_u64(1);
    let mut tree = KdTree::new(&[], backend).unwrap();
    for count in [0, 1, 2, 3, 16, 17, 33, 500, 40_000] {
        for shape in SHAPES {
            let points: Vec<_> =
                cube(&mut rng, count).into_iter().enumerate().map(|(i, point)| shape(i, point)).collect();
            let queries = [cube(&mut rng, 60), points.iter().copied().take(20).collect()].concat();
            tree.rebuild(&points).unwrap();
            for radius in [f32::INFINITY, 1.5] {
                for (query, found) in
                    queries.iter().zip(tree.nearest(&queries, &Search::exact().within(radius)).unwrap())
                {
                    let expected = brute_force(&points, query).filter(|&nearest| nearest < radius * radius);
                    assert_eq!(found.map(|found| found.squared_distance), expected, "{count} points, {query:?}");
                    assert_eq!(found.map(|found| squared_distance(&points[found.index as usize], query)), expected);
                }
            }
        }
    }
}

on_both_backends!(points_that_are_not_finite_are_refused_or_unanswered);
fn points_that_are_not_finite_are_refused_or_unanswered(backend: Backend) {
    let mut points = cube(&mut Pcg64::seed_from_u64(2), 100);
    let mut tree = KdTree::new(&points, backend).unwrap();
    let queries = [[f32::NAN, 0.0, 0.0], [0.0, f32::INFINITY, 0.0]];
    assert_eq!(tree.nearest(&queries, &Search::exact()).unwrap().collect::<Vec<_>>(), [None, None]);
    assert!(tree.nearest(&queries, &Search::with_queue(65)).is_err());
    points[50] = queries[0];
    assert!(tree.rebuild(&points).unwrap_err().to_string().contains("not finite"));
    assert_eq!(tree.nearest(&[[0.0; 3]], &Search::exact()).unwrap().next(), Some(None));
}

#[test]
#[ignore = "needs a GPU"]
fn a_longer_queue_misses_less_on_cuda() {
    let mut rng = Pcg64::seed_from_u64(3);
    let (points, queries) = (cube(&mut rng, 20_000), cube(&mut rng, 40_000));
    let exact: Vec<_> =
        KdTree::new(&points, Backend::Cpu).unwrap().nearest(&queries, &Search::exact()).unwrap().collect();
    let mut tree = KdTree::new(&points, Backend::Cuda).unwrap();
    let misses = [1, 2, 64].map(|length| {
        let found = tree.nearest(&queries, &Search::with_queue(length)).unwrap();
        found
            .zip(&exact)
            .filter(|(found, exact)| found.unwrap().squared_distance != exact.unwrap().squared_distance)
            .count()
    });
    assert!(misses[0] < queries.len() / 10 && misses[0] > misses[1] && misses[2] == 0, "{misses:?}");
}

#[test]
fn thinning_keeps_the_first_finite_point_of_each_voxel() {
    let mut points = cube(&mut Pcg64::seed_from_u64(4), 30_000);
    points[0][1] = f32::NAN;
    let mut seen = std::collections::HashSet::new();
    let firsts = points[1..].iter().filter(|point| seen.insert(point.map(|value| (value / 0.5).floor() as i32)));
    assert_eq!(thin(&points, 0.5), firsts.copied().collect::<Vec<_>>());
}
