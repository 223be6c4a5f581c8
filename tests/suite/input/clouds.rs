use super::{file, seeded};
use proptest::collection::vec;
use proptest::prelude::*;
use scantrack::cloud::Cloud;
use scantrack::io::{read_cloud, write_ply};

const TYPES: [&str; 5] = ["char", "short", "int", "float", "double"];

fn encode(kind: &str, value: i8, big_endian: bool) -> Vec<u8> {
    let mut bytes = match kind {
        "char" => value.to_le_bytes().to_vec(),
        "short" => i16::from(value).to_le_bytes().to_vec(),
        "int" => i32::from(value).to_le_bytes().to_vec(),
        "float" => f32::from(value).to_le_bytes().to_vec(),
        _ => f64::from(value).to_le_bytes().to_vec(),
    };
    if big_endian {
        bytes.reverse();
    }
    bytes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_layout_gives_the_same_points_and_any_cut_is_an_error(
        rows in vec(any::<[i8; 4]>(), 1..20),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        kinds in prop_oneof![vec(0..TYPES.len(), 4), (0..TYPES.len()).prop_map(|kind| vec![kind; 4])],
        big_endian: bool,
        cut: prop::sample::Index,
    ) {
        let names = ["x", "y", "z", "intensity"];
        let properties: String = order.iter().map(|&i| format!("property {} {}\n", TYPES[kinds[i]], names[i])).collect();
        let format = if big_endian { "binary_big_endian" } else { "binary_little_endian" };
        let mut content = format!("ply\nformat {format} 1.0\nelement vertex {}\n{properties}end_header\n", rows.len()).into_bytes();
        for row in &rows {
            content.extend(order.iter().flat_map(|&i| encode(TYPES[kinds[i]], row[i], big_endian)));
        }
        let expected = rows.iter().map(|&[x, y, z, _]| [x, y, z].map(f32::from)).collect();
        assert_eq!(read_cloud(file(".ply", &content)).unwrap(), Cloud::new(expected));
        assert!(read_cloud(file(".ply", &content[..cut.index(content.len())])).is_err());
    }
}

#[test]
fn a_written_cloud_reads_back_with_its_times() {
    let (path, points) = (file(".ply", ""), vec![[1.5, -2.0, 1e-3], [4.0, 5.0, 6.0]]);
    for cloud in [Cloud::default(), Cloud::new(points.clone()), Cloud::with_times(points, vec![-0.1, -0.02]).unwrap()] {
        write_ply(&path, &cloud).unwrap();
        assert_eq!(read_cloud(&path).unwrap(), cloud);
    }
}

#[test]
fn text_clouds_are_read_as_editors_save_them() {
    let ply = "ply\nformat ascii 1.0\ncomment é\nelement vertex 2\nproperty float X\nproperty float Y\nproperty float Z\nend_header\n";
    let pcd = "# .PCD v.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nHEIGHT 2\nDATA ascii\n";
    for (suffix, header) in [(".ply", ply), (".pcd", pcd)] {
        let content = format!("\u{feff}{header}  +1E2\t.5 -3.\n\ninf 0 7").replace('\n', " \r\n");
        assert_eq!(
            read_cloud(file(suffix, content)).unwrap().points(),
            [[100.0, 0.5, -3.0], [f32::INFINITY, 0.0, 7.0]]
        );
    }
}
