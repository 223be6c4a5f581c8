//! `scantrack tracks` and `scantrack simulate tpc`.

use crate::support::{fail, json, succeed, test_data};
use std::collections::HashMap;
use std::fs;
use std::path::Path;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/tpc/events.csv");
/// A user's whole detector file.
const SHORT_DETECTOR: &str = "unit: cm\nfield: 2\ninner_radius: 14\nouter_radius: 43\nz_min: -41\nz_max: 111\n\
                              sigma_xy: 0.02\nsigma_z: 0.1\nspacing: 0.5\n";

fn rows(path: impl AsRef<Path>) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn header(path: &Path) -> String {
    fs::read_to_string(path).unwrap().lines().next().unwrap().to_owned()
}

fn the_tables_do_not_depend_on_the_threads(backend: scantrack::Backend) {
    let (folder, backend) = (tempfile::tempdir().unwrap(), format!("--backend={backend}"));
    let [one, many] = ["--threads=1", "--threads=16"].map(|threads| {
        let out = folder.path().join(threads);
        succeed(&[&"tracks", &SAMPLE, &"--detector=panda", &"--out", &out, &backend, &threads]);
        ["tracks.csv", "clusters.csv", "vertices.csv", "decays.csv"].map(|name| fs::read(out.join(name)).unwrap())
    });
    assert!(one == many);
}
crate::support::on_both_backends!(the_tables_do_not_depend_on_the_threads);

#[test]
fn writes_its_four_results() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    let summary =
        json(&[&"tracks", &SAMPLE, &"--detector", &"panda", &"--out", &out, &"--truth", &"particle", &"--json"]);
    assert_eq!(
        summary,
        serde_json::from_slice::<serde_json::Value>(&fs::read(out.join("summary.json")).unwrap()).unwrap()
    );
    assert!(summary["compute_ms"]["median"].as_f64().unwrap() > 0.0);
    assert_eq!((summary["events"].as_u64(), summary["truth"]["efficiency"].as_f64()), (Some(8), Some(1.0)));
    assert_eq!(image::image_dimensions(out.join("overview.png")).unwrap(), (1800, 840));

    assert!(
        header(&out.join("tracks.csv"))
            .starts_with("event,track,charge,pt,phi0,kappa,d0,z0,tan_lambda,chi2,ndf,clusters,sigma_phi0,")
    );
    assert_eq!(header(&out.join("clusters.csv")), "event,x,y,z,track,amplitude,particle,true_pt");
    let (input, clusters) = (rows(SAMPLE), rows(out.join("clusters.csv")));
    assert_eq!(input.len(), clusters.len());
    assert!(input.iter().zip(&clusters).all(|(given, kept)| given.iter().all(|(name, cell)| kept[name] == *cell)));
    for track in rows(out.join("tracks.csv")) {
        let own: Vec<_> =
            clusters.iter().filter(|row| row["event"] == track["event"] && row["track"] == track["track"]).collect();
        assert_eq!(own.len().to_string(), track["clusters"]);
        let true_pt: f64 = own.iter().find_map(|row| row["true_pt"].parse().ok()).unwrap();
        assert!(own.len() < 40 || (track["pt"].parse::<f64>().unwrap() / true_pt - 1.0).abs() < 0.2, "{track:?}");
    }
}

#[test]
fn truth_counts_a_split_particle_a_clone_and_a_fake() {
    let folder = tempfile::tempdir().unwrap();
    let mut table = String::from("x,y,z,id\n");
    for (phi0, ids) in [(0.0, ["a", "a"]), (1.0, ["b", "b"]), (2.0, ["b", "b"]), (3.0, ["c", "-1"])] {
        let points = super::helix_points([phi0, 0.01, 0.0, 0.0, 0.2], (0..40).map(|step| 16.0 + 0.5 * f64::from(step)));
        table.extend(points.iter().zip(ids.iter().cycle()).map(|([x, y, z], id)| format!("{x},{y},{z},{id}\n")));
    }
    let file = folder.path().join("event.csv");
    fs::write(&file, table).unwrap();
    let summary =
        json(&[&"tracks", &file, &"--detector", &"panda", &"--out", &folder.path(), &"--truth", &"id", &"--json"]);
    assert_eq!(
        ["findable", "found", "fakes", "clones"].map(|name| summary["truth"][name].as_u64().unwrap()),
        [3, 1, 1, 1]
    );
    let bins = summary["truth"]["efficiency_by_pt"].as_array().unwrap();
    assert_eq!(
        bins.iter().find(|bin| bin["found"] == 1).unwrap()["min_pt"],
        0.5,
        "a radius of 1 m in 2 T is 0.6 GeV/c"
    );
}

#[test]
fn a_users_detector_with_the_field_off() {
    let folder = tempfile::tempdir().unwrap();
    let (detector, out) = (folder.path().join("mine.yaml"), folder.path().join("out"));
    fs::write(&detector, SHORT_DETECTOR).unwrap();
    let events = folder.path().join("events");
    let report =
        json(&[&"simulate", &"tpc", &"--out", &events, &"--events=1", &"--field=0", &"--displaced=0", &"--json"]);
    assert_eq!(report["events"], 1);
    succeed(&[&"tracks", &events, &"--detector", &detector, &"--field", &"0", &"--out", &out]);
    let (tracks, particles) = (rows(out.join("tracks.csv")), rows(events.join("particles.csv")));
    assert_eq!(tracks.len(), 10);
    assert!(tracks.iter().all(|track| track["charge"].is_empty() && track["pt"].is_empty()));
    let phi0 = |row: &HashMap<String, String>| row["phi0"].parse::<f64>().unwrap();
    assert!(particles.iter().all(|particle| tracks.iter().any(|track| (phi0(track) - phi0(particle)).abs() < 0.02)));
}

#[test]
fn faults_are_named_and_spare_earlier_results() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("mine.yaml"), folder.path());
    let earlier = out.join("clusters.csv");
    fs::write(&earlier, "x,y,z\n").unwrap();
    let refused = |extra: [&str; 2], expected: &str| {
        let message = fail(&[&"tracks", &SAMPLE, &"--detector", &file, &"--out", &out, &extra[0], &extra[1]]);
        assert!(message.contains(expected), "{message}");
    };
    let usual = ["--method", "anchored"];
    refused(usual, "give one of alice, panda, sphenix, star");
    for (from, to, expected) in [
        ("sigma_z", "sigmaz", "unknown field `sigmaz`"),
        ("spacing: 0.5", "", "missing field `spacing`"),
        ("inner_radius: 14", "inner_radius: 50", "`inner_radius` is 50.0"),
        ("sigma_xy: 0.02", "sigma_xy: .nan", "`sigma_xy` is NaN"),
    ] {
        fs::write(&file, SHORT_DETECTOR.replace(from, to)).unwrap();
        refused(usual, expected);
    }
    fs::write(&file, SHORT_DETECTOR).unwrap();
    refused(["--field", "nan"], "`field` is NaN");
    refused(["--truth", "nobody"], "no column `nobody`");
    refused(["--columns", "x,y"], "three different columns");
    assert!(fail(&[&"tracks", &earlier, &"--detector", &"panda", &"--out", &out]).contains("would replace this input"));
    assert_eq!(fs::read_to_string(&earlier).unwrap(), "x,y,z\n");
    assert_eq!(fs::read_dir(out).unwrap().count(), 2);
}

fn efficiency(file: &str, detector: &str, truth: &str, findable: &str) -> f64 {
    let (out, file) = (tempfile::tempdir().unwrap(), test_data(file));
    let summary = json(&[
        &"tracks",
        &file,
        &"--detector",
        &detector,
        &"--out",
        &out.path(),
        &"--truth",
        &truth,
        &"--findable",
        &findable,
        &"--json",
    ]);
    summary["truth"]["efficiency"].as_f64().unwrap()
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs the outside data")]
fn finds_the_star_particles() {
    assert!(efficiency("tpc/star/hits.csv", "star", "IdTruth", "15") >= 0.97);
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs the outside data")]
fn finds_the_sphenix_reference_tracks() {
    assert!(efficiency("tpc/sphenix/clusters.csv", "sphenix", "reco_track", "20") >= 0.96);
}

#[test]
fn a_closed_pipe_is_an_error_and_no_panic() {
    let (out, (reader, writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    drop(reader);
    let mut tracks = crate::support::command(&[&"tracks", &SAMPLE, &"--detector", &"panda", &"--out", &out.path()]);
    assert_eq!(tracks.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(), Some(1));
    assert!(out.path().join("tracks.csv").exists());
}
