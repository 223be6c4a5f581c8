//! Efficiency, fakes and clones on simulated events.

use super::*;
use crate::support::on_both_backends;
use scantrack::tracking::{Unit, agreement};

fn meets_the_panda_benchmark(backend: Backend) {
    let mut finder = finder(&panda(), Method::Anchored, backend);
    for (particles, events) in [(10, 100), (5000, 1), (100, 10), (1000, 2)] {
        assert_benchmark_rates(&reconstruct(&mut finder, &beam(particles), events));
    }
}
on_both_backends!(meets_the_panda_benchmark);

fn finds_displaced_tracks_and_merged_clusters(backend: Backend) {
    let mut beam = beam(100);
    (beam.displaced, beam.merge) = (1.0, 0.25);
    assert_benchmark_rates(&reconstruct(&mut finder(&panda(), Method::Anchored, backend), &beam, 5));
}
on_both_backends!(finds_displaced_tracks_and_merged_clusters);

fn every_built_in_detector_finds_its_own_events(backend: Backend) {
    for name in ["alice", "sphenix", "star"] {
        let mut finder = finder(&Detector::built_in(name).unwrap(), Method::Anchored, backend);
        assert_benchmark_rates(&reconstruct(&mut finder, &prompt_beam(100), 2));
    }
}
on_both_backends!(every_built_in_detector_finds_its_own_events);

fn tree_finds_small_events(backend: Backend) {
    let mut finder = finder(&panda(), Method::Tree, backend);
    for (particles, events) in [(1, 6), (10, 5)] {
        let runs = reconstruct(&mut finder, &prompt_beam(particles), events);
        let rates = rates(&runs);
        assert!(rates.efficiency >= 0.95 && rates.fakes == 0.0, "{rates:?}");
        assert!(runs.iter().all(|(_, result)| result.complete));
    }
}
on_both_backends!(tree_finds_small_events);

fn tree_takes_its_ranges_from_the_detector(backend: Backend) {
    let mut finder = finder(&Detector::built_in("alice").unwrap().in_unit(Unit::M), Method::Tree, backend);
    assert_eq!(rates(&reconstruct(&mut finder, &prompt_beam(4), 2)).efficiency, 1.0);
}
on_both_backends!(tree_takes_its_ranges_from_the_detector);

fn finds_straight_tracks_with_the_field_off(backend: Backend) {
    let mut detector = panda();
    detector.field = 0.0;
    for (method, beam) in [(Method::Anchored, beam(100)), (Method::Tree, prompt_beam(10))] {
        let runs = reconstruct(&mut finder(&detector, method, backend), &beam, 2);
        assert_benchmark_rates(&runs);
        for track in runs.iter().flat_map(|(_, result)| &result.tracks) {
            assert_eq!((track.charge, track.pt, track.kappa), (None, None, 0.0));
            assert_eq!(track.ndf as usize, 2 * track.clusters.len() - 4);
        }
    }
}
on_both_backends!(finds_straight_tracks_with_the_field_off);

fn joins_segments_across_a_dead_zone(backend: Backend) {
    let detector = Detector::built_in("alice").unwrap();
    let mut event = simulate(&detector, &prompt_beam(100), 3).unwrap();
    let is_alive =
        |index: &usize| !(140.0..185.0).contains(&event.clusters[*index][0].hypot(event.clusters[*index][1]));
    let alive = (0..event.clusters.len()).filter(is_alive);
    (event.clusters, event.truth) = alive.map(|index| (event.clusters[index], event.truth[index])).unzip();
    let result = finder(&detector, Method::Anchored, backend).find(&event.clusters, None).unwrap();
    assert_benchmark_rates(&[(event, result)]);
}
on_both_backends!(joins_segments_across_a_dead_zone);

fn a_looper_of_many_turns_is_one_track(backend: Backend) {
    let mut detector = panda();
    detector.energy_loss = 0.0;
    let points = helix_points([0.3, 0.1, 18.0, -30.0, 0.25], (0..1000).map(|step| 0.5 * f64::from(step)));
    let result = finder(&detector, Method::Anchored, backend).find(&points, None).unwrap();
    assert_eq!(result.tracks.len(), 1);
    assert!(result.tracks[0].clusters.len() >= 980, "{}", result.tracks[0].clusters.len());
    assert!((result.tracks[0].kappa.abs() - 0.1).abs() < 1e-4);
}
on_both_backends!(a_looper_of_many_turns_is_one_track);

fn runs_repeat_exactly(backend: Backend) {
    for (method, beam) in [(Method::Anchored, beam(300)), (Method::Tree, prompt_beam(3))] {
        let mut used = finder(&panda(), method, backend);
        let first = reconstruct(&mut used, &beam, 2);
        assert!(first == reconstruct(&mut used, &beam, 2));
        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert!(first == one_thread.install(|| reconstruct(&mut finder(&panda(), method, backend), &beam, 2)));
    }
}
on_both_backends!(runs_repeat_exactly);

#[test]
#[ignore = "needs a GPU"]
fn cuda_and_the_cpu_give_the_same_tracks() {
    // 1500 particles make the GPU's buffers grow, and 5000 take the finest grid and the most rounds.
    let crowds = [(Method::Anchored, beam(1500), 2), (Method::Anchored, beam(5000), 1)];
    for (method, beam, events) in crowds.into_iter().chain([(Method::Tree, prompt_beam(10), 5)]) {
        let [cpu, cuda] =
            [Backend::Cpu, Backend::Cuda].map(|on| reconstruct(&mut finder(&panda(), method, on), &beam, events));
        for ((_, cpu), (_, cuda)) in cpu.iter().zip(&cuda) {
            assert!(agreement(cpu, cuda) >= 0.995);
            let twins: Vec<_> = (cpu.tracks.iter())
                .filter_map(|track| Some((track, cuda.tracks.iter().find(|twin| twin.clusters == track.clusters)?)))
                .collect();
            assert!(twins.len() as f64 >= 0.995 * cpu.tracks.len() as f64);
            for (track, twin) in twins {
                assert!((track.kappa - twin.kappa).abs() < 0.1 * track.covariance[1][1].sqrt(), "{track:?} {twin:?}");
                assert!((track.dedx.unwrap() / twin.dedx.unwrap() - 1.0).abs() < 1e-4);
            }
        }
    }
}

/// Real events have what simulated ones lack: outliers, spirals, and anchors that their own track leaves behind.
#[test]
#[ignore = "needs a GPU and the outside data"]
fn cuda_repeats_and_agrees_with_the_cpu_on_recorded_data() {
    let detector = Detector::built_in("alice").unwrap();
    let [mut cpu, mut cuda] = [Backend::Cpu, Backend::Cuda].map(|on| finder(&detector, Method::Anchored, on));
    let (mut common, mut tracks) = (0.0, 0.0);
    let folder = crate::support::test_data("tpc/alice/clusters");
    for event in scantrack::io::tpc::Events::open(&[folder], &Default::default()).unwrap() {
        let clusters = event.unwrap().clusters;
        let result = cuda.find(&clusters, None).unwrap();
        assert!(result == cuda.find(&clusters, None).unwrap());
        common += agreement(&result, &cpu.find(&clusters, None).unwrap()) * result.tracks.len() as f64;
        tracks += result.tracks.len() as f64;
    }
    assert!(common >= 0.995 * tracks, "{common} of {tracks}");
}

#[test]
fn the_unit_does_not_matter() {
    let event = simulate(&panda(), &beam(100), 5).unwrap();
    let in_cm = finder(&panda(), Method::Anchored, Backend::Cpu).find(&event.clusters, None).unwrap();
    for (unit, scale) in [(Unit::M, 0.01), (Unit::Mm, 10.0)] {
        let scaled: Vec<_> = event.clusters.iter().map(|cluster| cluster.map(|at| at * scale)).collect();
        let result = finder(&panda().in_unit(unit), Method::Anchored, Backend::Cpu).find(&scaled, None).unwrap();
        assert_eq!(agreement(&in_cm, &result), 1.0);
        assert!(
            result.tracks.iter().zip(&in_cm.tracks).all(|(a, b)| (a.pt.unwrap() / b.pt.unwrap() - 1.0).abs() < 1e-3)
        );
    }
}

#[test]
fn agreement_falls_with_each_missing_track() {
    let [(_, all)] = &reconstruct(&mut finder(&panda(), Method::Anchored, Backend::Cpu), &prompt_beam(4), 1)[..] else {
        panic!("one event")
    };
    let mut fewer = all.clone();
    fewer.tracks.pop();
    fewer.labels.iter_mut().filter(|label| **label == 3).for_each(|label| *label = -1);
    assert_eq!([agreement(all, all), agreement(all, &fewer), agreement(&fewer, all)], [1.0, 0.75, 0.75]);
}
