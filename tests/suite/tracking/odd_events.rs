//! Events that hold nothing, nonsense or too much.

use super::*;
use crate::support::on_both_backends;
use rand::{RngExt, SeedableRng};
use scantrack::tracking::{MAX_CLUSTERS, MAX_TREE_CLUSTERS};

const METHODS: [Method; 2] = [Method::Anchored, Method::Tree];

fn uniform(count: usize, centre: [f32; 3], half: [f32; 3]) -> Vec<[f32; 3]> {
    let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(count as u64);
    (0..count).map(|_| [0, 1, 2].map(|axis| centre[axis] + half[axis] * rng.random_range(-1.0..1.0))).collect()
}

fn nothing_and_noise_give_no_tracks(backend: Backend) {
    for (method, counts) in [(Method::Anchored, [0, 1, 1000, 60_000]), (Method::Tree, [0, 1, 1000, 3000])] {
        let mut finder = finder(&panda(), method, backend);
        for count in counts {
            let result = finder.find(&uniform(count, [0.0, 0.0, 35.0], [42.0, 42.0, 75.0]), None).unwrap();
            assert!(result.tracks.is_empty() && result.complete, "{method:?}, {count} clusters");
            assert_eq!(result.labels, vec![-1; count]);
        }
    }
}
on_both_backends!(nothing_and_noise_give_no_tracks);

fn dense_noise_gives_no_tracks_and_spares_a_long_one(backend: Backend) {
    let mut slice = panda();
    (slice.z_min, slice.z_max) = (-5.0, 5.0);
    let track = helix_points([2.0, 0.004, 0.0, 0.0, 0.05], (0..50).map(|step| 16.0 + 0.5 * f64::from(step)));
    let points = [track, uniform(90_000, [0.0; 3], [42.0, 42.0, 5.0])].concat();
    let result = finder(&slice, Method::Anchored, backend).find(&points, None).unwrap();
    assert_eq!(result.tracks.len(), 1);
    assert!(result.labels[..50].iter().filter(|&&label| label == 0).count() >= 40);
}
on_both_backends!(dense_noise_gives_no_tracks_and_spares_a_long_one);

fn clusters_that_are_not_finite_or_outside_join_no_track(backend: Backend) {
    let mut points = helix_points([2.0, 0.004, 0.0, 0.0, 0.5], (0..120).map(|step| 0.1 + 0.5 * f64::from(step)));
    let mut expected: Vec<i32> =
        points.iter().map(|p| if (14.8..42.2).contains(&p[0].hypot(p[1])) { 0 } else { -1 }).collect();
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX] {
        points.extend([[value, 20.0, 0.0], [20.0, value, 0.0], [20.0, 0.0, value], [value; 3]]);
    }
    expected.resize(points.len(), -1);
    for method in METHODS {
        assert_eq!(finder(&panda(), method, backend).find(&points, None).unwrap().labels, expected);
    }
}
on_both_backends!(clusters_that_are_not_finite_or_outside_join_no_track);

fn doubled_clusters_make_no_second_track(backend: Backend) {
    let mut event = simulate(&panda(), &beam(100), 1).unwrap();
    (event.clusters, event.truth) = (event.clusters.repeat(2), event.truth.repeat(2));
    let result = finder(&panda(), Method::Anchored, backend).find(&event.clusters, None).unwrap();
    assert_benchmark_rates(&[(event, result)]);
}
on_both_backends!(doubled_clusters_make_no_second_track);

fn a_blob_is_reported_and_spares_the_track_beside_it(backend: Backend) {
    let track = helix_points([2.0, 0.004, 0.0, 0.0, 0.5], (0..50).map(|step| 16.0 + 0.5 * f64::from(step)));
    for (method, count) in [(Method::Anchored, 200_000), (Method::Tree, 15_000)] {
        for half in [0.0, 0.5] {
            let points = [track.clone(), uniform(count, [27.0, 0.0, 10.0], [half; 3])].concat();
            let result = finder(&panda(), method, backend).find(&points, None).unwrap();
            assert_eq!(result.tracks.iter().map(|track| track.clusters.len()).collect::<Vec<_>>(), [50]);
            assert!(result.crowded > count * 9 / 10, "{}", result.crowded);
        }
    }
}
on_both_backends!(a_blob_is_reported_and_spares_the_track_beside_it);

fn a_cloud_too_thin_to_be_left_out_gives_no_tracks(backend: Backend) {
    for (method, count, half) in
        [(Method::Anchored, 20_000, 8.0), (Method::Anchored, 1000, 2.0), (Method::Tree, 500, 2.0)]
    {
        let result =
            finder(&panda(), method, backend).find(&uniform(count, [27.0, 0.0, 10.0], [half; 3]), None).unwrap();
        assert_eq!((result.tracks.len(), result.crowded), (0, 0), "{method:?}, {count} clusters");
    }
}
on_both_backends!(a_cloud_too_thin_to_be_left_out_gives_no_tracks);

fn the_limit_is_taken_and_more_is_refused(backend: Backend) {
    let track = helix_points([2.0, 0.004, 0.0, 0.0, 0.5], (0..50).map(|step| 16.0 + 0.5 * f64::from(step)));
    for (method, limit) in METHODS.into_iter().zip([MAX_CLUSTERS, MAX_TREE_CLUSTERS]) {
        let mut finder = finder(&panda(), method, backend);
        let mut points = [vec![[0.0; 3]; limit - track.len()], track.clone()].concat();
        assert_eq!(finder.find(&points, None).unwrap().labels[limit - 51..], [&[-1], &[0; 50][..]].concat());
        points.push([0.0; 3]);
        let message = finder.find(&points, None).unwrap_err().to_string();
        assert!(message.contains(&format!("{} clusters, and the limit is {limit}", limit + 1)), "{message}");
    }
}
on_both_backends!(the_limit_is_taken_and_more_is_refused);

#[test]
fn amplitudes_must_match_the_clusters() {
    let error = finder(&panda(), Method::Anchored, Backend::Cpu).find(&[[0.0; 3]; 2], Some(&[1.0])).unwrap_err();
    assert_eq!(error.to_string(), "the event has 2 clusters but 1 amplitudes");
}
