//! `scantrack trace`.

use crate::support::{fail, json, on_both_backends, succeed};
use image::GrayImage;
use scantrack::Backend;
use scantrack::io::images::{read_swc, read_volume};
use scantrack::template::Volume;
use std::fs::{self, File};
use std::path::Path;
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::{CMYK8, Gray8, Gray16};

const SIZE: [u32; 3] = [60, 32, 12];

/// Slice `z` of a bright tube of radius 4 pixels along x, at y = 15 and z = 5, with slices 2 pixels apart.
fn slice(z: u32) -> GrayImage {
    let distance = |y: u32| (y as f32 - 15.0).hypot(2.0 * (z as f32 - 5.0));
    GrayImage::from_fn(SIZE[0], SIZE[1], |_, y| [(20.0 + 200.0 * (4.5 - distance(y)).clamp(0.0, 1.0)) as u8].into())
}

fn write_stack(path: &Path) {
    let mut encoder = TiffEncoder::new(File::create(path).unwrap()).unwrap();
    (0..SIZE[2]).for_each(|z| encoder.write_image::<Gray8>(SIZE[0], SIZE[1], &slice(z)).unwrap());
}

fn writes_the_trace_its_summary_and_a_picture(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let [volume, reference, out] = ["tube.tif", "gold.swc", "out"].map(|name| folder.path().join(name));
    write_stack(&volume);
    // Half of the reference lies beyond the volume. Its child comes before its parent.
    fs::write(&reference, b"# gold, in \xb5m\r\n20 2 120 15 5 4 10\r\n10 2 0 15 5 4 -1\r\n").unwrap();
    let summary = json(&[
        &"trace",
        &volume,
        &"--seed",
        &"30,16,5",
        &"--out",
        &out,
        &"--spacing",
        &"0.5,0.5,1",
        &"--bright",
        &"--reference",
        &reference,
        &"--backend",
        &backend.to_string(),
        &"--json",
    ]);
    assert_eq!(
        summary,
        serde_json::from_slice::<serde_json::Value>(&fs::read(out.join("summary.json")).unwrap()).unwrap()
    );
    assert_eq!((summary["backend"].as_str(), summary["precision"].as_f64()), (Some(&*backend.to_string()), Some(1.0)));
    assert!((summary["recall"].as_f64().unwrap() - 0.5).abs() < 0.05 && summary["compute_ms"]["p99"].is_f64());

    let tree = read_swc(&out.join("trace.swc")).unwrap();
    assert_eq!(summary["nodes"], tree.nodes().len());
    for (index, node) in tree.nodes().iter().enumerate() {
        assert!(
            (node.position[1] - 15.0).hypot(node.position[2] - 5.0) < 0.5 && (node.radius - 4.0).abs() < 0.8,
            "{node:?}"
        );
        assert!(node.parent.map_or(index == 0, |parent| parent < index));
    }
    let picture = image::open(out.join("overview.png")).unwrap().into_rgb8();
    assert!(picture.pixels().filter(|pixel| pixel[0] > 200 && pixel[2] < 50).count() > 1000, "no trace is drawn");
}
on_both_backends!(writes_the_trace_its_summary_and_a_picture);

#[test]
fn pages_slices_and_both_depths_give_one_volume() {
    let folder = tempfile::tempdir().unwrap();
    let [shallow, deep, slices] = ["8.tif", "16.tif", "slices"].map(|name| folder.path().join(name));
    let widened = |z| slice(z).iter().map(|&value| u16::from(value) * 257).collect::<Vec<_>>();
    write_stack(&shallow);
    fs::create_dir(&slices).unwrap();
    fs::write(slices.join("notes.txt"), "not a slice").unwrap();
    let mut encoder = TiffEncoder::new(File::create(&deep).unwrap()).unwrap();
    for z in 0..SIZE[2] {
        encoder.write_image::<Gray16>(SIZE[0], SIZE[1], &widened(z)).unwrap();
        slice(z).save(slices.join(format!("z{z}.{}", ["png", "TIF", "bmp"][z as usize % 3]))).unwrap();
    }
    let expected = Volume::new(SIZE.map(|side| side as usize), (0..SIZE[2]).flat_map(widened).collect()).unwrap();
    for path in [shallow, deep, slices] {
        assert!(read_volume(&path).unwrap() == expected, "{path:?}");
    }
}

#[test]
fn traces_a_single_image_and_prints_its_agreement() {
    let folder = tempfile::tempdir().unwrap();
    let [image, reference] = ["tube.png", "gold.swc"].map(|name| folder.path().join(name));
    slice(5).save(&image).unwrap();
    fs::write(&reference, "1 0 5 15 0 4 -1\n2 0 55 15 0 4 1\n").unwrap();
    let output = succeed(&[
        &"trace",
        &image,
        &"--seed",
        &"30,15",
        &"--bright",
        &"--out",
        &folder.path(),
        &"--reference",
        &reference,
    ]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("precision 1.000, recall 1.000"));
}

#[test]
fn bad_seeds_and_settings_are_named_and_nothing_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let [volume, out] = ["tube.tif", "out"].map(|name| folder.path().join(name));
    write_stack(&volume);
    for (seed, flag, expected) in [
        ("60,15,5", "--bright", "outside the volume, whose voxels run from 0,0,0 to 59,31,11"),
        ("-3,15,5", "--bright", "outside the volume"),
        ("nan,15,5", "--bright", "outside the volume"),
        ("30,2,10", "--bright", "is on the background"),
        ("30,15,5", "--json", "for a bright tube, use --bright"),
        ("30;15;5", "--bright", "expected three numbers"),
        ("30,15,5", "--spacing=1,0,1", "parameter `spacing`"),
    ] {
        let message = fail(&[&"trace", &volume, &"--seed", &seed, &flag, &"--out", &out]);
        assert!(message.contains(expected), "{message}");
    }
    assert!(!out.exists());
}

#[test]
fn bad_volumes_are_named_with_their_fault() {
    let folder = tempfile::tempdir().unwrap();
    let fault = |path: &Path| read_volume(path).unwrap_err().to_string();
    assert!(fault(folder.path()).contains("holds no slices"));
    slice(0).save(folder.path().join("0.png")).unwrap();
    GrayImage::new(5, 5).save(folder.path().join("1.png")).unwrap();
    assert!(fault(folder.path()).ends_with("1.png: slice 1: it is 5×5, and the slices before it are 60×32"));

    let path = folder.path().join("stack.tif");
    TiffEncoder::new(File::create(&path).unwrap()).unwrap().write_image::<CMYK8>(1, 1, &[0; 4]).unwrap();
    assert!(fault(&path).contains("unsigned 8-bit or 16-bit"));
    write_stack(&path);
    let whole = fs::read(&path).unwrap();
    for length in (0..whole.len() - 16).step_by(997) {
        fs::write(&path, &whole[..length]).unwrap();
        assert!(fault(&path).contains("stack.tif: "), "cut to {length} bytes");
    }
}

#[test]
fn bad_references_are_named_with_their_fault() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, expected) in [
        ("1 0 0 0 0 1 -1\n2 0 1 0 0 1\n", "line 2: expected `id type x y z radius parent`"),
        ("1 0 nan 0 0 1 -1\n", "line 1: `nan` is out of range"),
        ("1 0 0 0 0 1 -1\n1 0 1 0 0 1 1\n", "two nodes have the id 1"),
        ("1 0 0 0 0 1 7\n", "the parent of node 1 is 7, which is not in the file"),
        ("# nothing\n", "there are no linked nodes"),
    ] {
        fs::write(&file, text).unwrap();
        let message = read_swc(file.path()).unwrap_err().to_string();
        assert!(message.ends_with(expected), "{message}");
    }
}
