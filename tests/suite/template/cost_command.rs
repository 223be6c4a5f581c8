//! `scantrack template-cost`.

use super::cost::{default_template, oracle};
use crate::support::{fail, json, on_both_backends, succeed};
use image::{DynamicImage, GrayImage, Rgb, RgbImage};
use scantrack::Backend;
use scantrack::io::images::read_image;
use scantrack::sim::tubes;
use scantrack::template::GreyImage;
use serde_json::{Value, json};

fn best_and_costs(report: &Value) -> (usize, Vec<f64>) {
    serde_json::from_value(json!([report["best"], report["costs"]])).unwrap()
}

fn every_format_gives_the_oracles_costs(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let colour = DynamicImage::from(RgbImage::from_fn(20, 70, |x, y| Rgb([x * 12, y * 3, x * y].map(|v| v as u8))));
    let grey = DynamicImage::from(colour.to_luma8());
    let expected = oracle(&GreyImage::new(20, 70, grey.as_bytes().to_vec()).unwrap(), 10, default_template);
    let (deep, with_alpha) = (grey.to_luma16().into(), colour.to_rgba8().into());
    let files = [
        ("a.png", &grey),
        ("b.bmp", &grey),
        ("c.tif", &grey),
        ("d.png", &deep),
        ("e.bmp", &colour),
        ("f.tiff", &with_alpha),
    ];
    for (name, image) in files {
        let path = folder.path().join(name);
        image.save(&path).unwrap();
        let report = json(&[&"template-cost", &path, &"--json", &"--backend", &backend.to_string()]);
        assert_eq!(best_and_costs(&report), expected, "{name}");
    }
}
on_both_backends!(every_format_gives_the_oracles_costs);

#[test]
fn a_users_template_sets_the_size_and_the_pictures_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let [template, patches, difference, winner] =
        ["t.png", "p.png", "d.png", "w.bmp"].map(|name| folder.path().join(name));
    GrayImage::from_raw(3, 1, vec![0, 100, 255]).unwrap().save(&template).unwrap();
    GrayImage::from_raw(3, 2, vec![255, 100, 0, 1, 150, 255]).unwrap().save(&patches).unwrap();
    let output = succeed(&[
        &"template-cost",
        &patches,
        &"--template",
        &template,
        &"--difference",
        &difference,
        &"--winner",
        &winner,
    ]);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "best of 2 patches: 1 (from 0), with cost 0.200\n");
    assert_eq!(read_image(&difference).unwrap().pixels(), [255, 0, 255, 1, 50, 0]);
    assert_eq!(read_image(&winner).unwrap().pixels(), [1, 150, 255]);

    let config = folder.path().join("node.yaml");
    std::fs::write(&config, json!({"/**": {"ros__parameters": {"template": template}}}).to_string()).unwrap();
    assert_eq!(
        best_and_costs(&json(&[&"template-cost", &patches, &"--config", &config, &"--json"])),
        (1, vec![2.0, 0.2])
    );
}

#[test]
fn bad_images_are_named_with_their_fault() {
    let folder = tempfile::tempdir().unwrap();
    let [narrow, cut, text] = ["narrow.png", "cut.png", "notes.txt"].map(|name| folder.path().join(name));
    GrayImage::new(19, 10).save(&narrow).unwrap();
    std::fs::write(&cut, &std::fs::read(&narrow).unwrap()[..50]).unwrap();
    std::fs::write(&text, "patches").unwrap();
    assert!(fail(&[&"template-cost", &narrow]).contains("narrow.png: the image is 19 wide and 10 high; it must be 20"));
    assert!(fail(&[&"template-cost", &cut]).contains("cut.png: "));
    assert!(fail(&[&"template-cost", &text]).contains("notes.txt: not a PNG, BMP or TIFF"));
    let winner = folder.path().join("winner.jpg");
    assert!(
        fail(&[&"template-cost", &narrow, &"--template", &narrow, &"--winner", &winner]).contains("must end in .png")
    );
}

#[test]
fn the_sample_is_what_the_simulator_makes() {
    for (seed, best) in (0..).zip([7, 42, 19]) {
        let path = format!("{}/data/patches/{seed}.png", env!("CARGO_MANIFEST_DIR"));
        assert_eq!(read_image(path.as_ref()).unwrap(), tubes::patches(50, best, seed).unwrap());
    }
}
