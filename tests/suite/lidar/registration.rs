//! Registration of one pair, against known poses.

use super::{assert_within, lidar};
use crate::support::{on_both_backends, test_data};
use rand::{RngExt, SeedableRng};
use scantrack::Backend;
use scantrack::cloud::{Cloud, Point};
use scantrack::io::{read_cloud, read_transform};
use scantrack::nalgebra::{Isometry3, Vector3};
use scantrack::registration::{Method, Registration, RegistrationConfig, register};
use scantrack::sim::lidar::Scene;

const METHODS: [Method; 3] = [Method::Point, Method::Plane, Method::Gicp];

fn align(source: &Cloud, target: &Cloud, method: Method, backend: Backend) -> Registration {
    let mut config = RegistrationConfig::default();
    config.method = method;
    register(source, target, Isometry3::identity(), &config, backend).unwrap()
}

fn scan(scene: Scene, index: usize) -> Cloud {
    lidar(scene, |config| config.skew = false).scan(index).cloud
}

fn mapped(cloud: &Cloud, map: impl Fn(Point) -> Point) -> Cloud {
    Cloud::new(cloud.points().iter().copied().map(map).collect())
}

fn real_pair() -> [Cloud; 2] {
    ["source", "target"].map(|name| read_cloud(test_data(&format!("lidar/pair/{name}.ply"))).unwrap())
}

on_both_backends!(
    #[cfg_attr(not(test_data), ignore = "needs the outside data")]
    the_real_pair_lands_on_its_reference
);
fn the_real_pair_lands_on_its_reference(backend: Backend) {
    let ([source, target], reference) =
        (real_pair(), read_transform(test_data("lidar/pair/T_target_source.txt")).unwrap());
    for (method, metres, degrees) in [(Method::Point, 0.1, 1.0), (Method::Plane, 0.05, 0.5), (Method::Gicp, 0.05, 0.5)]
    {
        let fit = align(&source, &target, method, backend);
        assert!(fit.converged);
        assert_within(&fit.target_from_source, &reference, metres, degrees);
        assert_eq!(align(&source, &target, method, backend), fit, "a repeated run differs");
    }
}

on_both_backends!(
    #[cfg_attr(not(test_data), ignore = "needs the outside data")]
    scans_of_different_streets_do_not_converge
);
fn scans_of_different_streets_do_not_converge(backend: Backend) {
    let [first, second, last] =
        [0, 1, 100].map(|index| read_cloud(test_data(&format!("lidar/kitti-00-thin/scans/{index:06}.ply"))).unwrap());
    for method in METHODS {
        assert!(align(&second, &first, method, backend).converged, "{method:?}");
        assert!(!align(&last, &first, method, backend).converged, "{method:?}");
    }
}

fn assert_back_ends_agree([source, target]: [Cloud; 2]) {
    for method in METHODS {
        let [cuda, cpu] = [Backend::Cuda, Backend::Cpu].map(|backend| align(&source, &target, method, backend));
        assert_within(&cuda.target_from_source, &cpu.target_from_source, 0.002, 0.02);
        assert!((cuda.covariance - cpu.covariance).norm() < 0.05 * cpu.covariance.norm());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_agrees_with_the_cpu() {
    assert_back_ends_agree([scan(Scene::Street, 21), scan(Scene::Street, 20)]);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_agrees_with_the_cpu_on_recorded_data() {
    assert_back_ends_agree(real_pair());
}

on_both_backends!(random_motions_are_recovered_in_any_unit);
fn random_motions_are_recovered_in_any_unit(backend: Backend) {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    for unit in [1.0, 1000.0, 0.01] {
        let source = mapped(&scan(Scene::Rooms, 0), |point| point.map(|value| value * unit as f32));
        for method in METHODS {
            let mut random = |reach: f64| Vector3::from_fn(|_, _| rng.random_range(-reach..reach));
            let truth = Isometry3::new(random(0.3 * unit), random(0.06));
            let target = mapped(&source, |point| truth.cast::<f32>().transform_point(&point.into()).into());
            let fit = align(&source, &target, method, backend);
            assert!(fit.converged && fit.overlap > 0.95, "{method:?}: {fit:?}");
            assert_within(&fit.target_from_source, &truth, 0.005 * unit, 0.1);
        }
    }
}

on_both_backends!(a_queue_schedule_reaches_the_exact_result);
fn a_queue_schedule_reaches_the_exact_result(backend: Backend) {
    let (source, target) = (scan(Scene::Rooms, 12), scan(Scene::Rooms, 10));
    let mut config = RegistrationConfig::default();
    config.queue = vec![1, 1, 2, 4, 16];
    let fit = register(&source, &target, Isometry3::identity(), &config, backend).unwrap();
    assert_within(
        &fit.target_from_source,
        &align(&source, &target, Method::Plane, backend).target_from_source,
        0.002,
        0.02,
    );
}

on_both_backends!(a_corridor_leaves_its_length_uncertain);
fn a_corridor_leaves_its_length_uncertain(backend: Backend) {
    let fit = align(&scan(Scene::Corridor, 231), &scan(Scene::Corridor, 230), Method::Plane, backend);
    let variance = fit.covariance.diagonal();
    assert!(variance.x > 10.0 * variance.y && fit.conditioning < 0.1, "{fit:?}");
}

on_both_backends!(hopeless_input_is_an_error_or_not_converged);
fn hopeless_input_is_an_error_or_not_converged(backend: Backend) {
    let room = scan(Scene::Rooms, 0);
    for unusable in [Cloud::default(), Cloud::new(vec![[f32::NAN; 3]; 9]), Cloud::new(vec![[0.0; 3]; 9])] {
        let error =
            register(&unusable, &room, Isometry3::identity(), &RegistrationConfig::default(), backend).unwrap_err();
        assert!(error.to_string().starts_with("the source cloud has no usable points"));
    }
    let far = mapped(&room, |[x, y, z]| [x + 500.0, y, z]);
    let (single, huge) = (Cloud::new(vec![[1.0; 3]; 50]), mapped(&room, |point| point.map(|value| value * 1e37)));
    for method in METHODS {
        for (source, target) in [(&far, &room), (&single, &room), (&single, &single), (&huge, &room), (&huge, &huge)] {
            let fit = align(source, target, method, backend);
            assert!(!fit.converged, "{method:?}: {fit:?}");
            assert!(
                fit.target_from_source.to_homogeneous().iter().chain(&fit.covariance).all(|value| value.is_finite())
            );
        }
    }
}
