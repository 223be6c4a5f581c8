//! Tables as people save them.

use crate::support::succeed;
use scantrack::io::tpc::{Event, Events, ReadOptions};
use scantrack::tracking::Unit;
use std::fs;
use std::io::Write;

const CLEAN: [[f32; 3]; 2] = [[1.5, -2.25, 3.0], [4.0, 5.5, -0.006]];

fn read(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Vec<Event>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    Events::open(&[path], options).and_then(Iterator::collect).map_err(|error| error.to_string())
}

fn clusters(content: &str, options: &ReadOptions) -> Vec<[f32; 3]> {
    read("run.1.csv", content, options).unwrap_or_else(|error| panic!("{content:?}: {error}")).remove(0).clusters
}

#[test]
fn every_form_gives_the_clean_clusters() {
    for content in [
        "x,y,z\n1.5,-2.25,3\n4,5.5,-6e-3",
        "\u{feff}X;Y;Z\r\n1,5;-2,25;3\r\n4;5,5;-0,006\r\n",
        "x\ty\tz\r1,5\t-2,25\t3\r4\t5,5\t-6,0E-3\r",
        "Run 7, second try\n\n,,\nx, y, z\n1.5, -2.25, 3\n,,\n\n4, 5.5, -0.006\n",
        "Run 7;;\nz;note;x;y;\n3;\"a;b\";1.5;-2.25;\n-0.006;;4;5.5;\n",
        "\"x\",\"y\",\"z\"\n\"1,5\",\"-2,25\",\"3\"\n\"4\",\"5,5\",\"-0,006\"\n",
        "x (cm),y [cm],z_cm\n1.5,-2.25,3\nx (cm),y [cm],z_cm\n4,5.5,-0.006\n",
        "fDetId;fV.fX;fV.fY;fV.fZ\n0;1.5;-2.25;3\n0;4;5.5;-0.006\n",
        "# z y x\n3 -2.25 1.5\n-0.006 5.5 4\n",
        "# the columns are not z y x\n  1.5 \t-2.25   3\n# 7 8 9\n4 5.5 -0.006\n",
        "\u{feff}1.5,-2.25,3,9\n4,5.5,-0.006,9\n",
        "1,5 -2,25 3\n4 5,5 -0,006\n",
        " x , y , z \n1.5,-2.25,3\n4,5.5,-0.006\n",
        "1.5, -2.25, 3\n4, 5.5, -0.006\n",
        "x y z label\n1.5 -2.25 3 #1\n4 5.5 -0.006 #2\n",
        "label,x,y,z\n#1,1.5,-2.25,3\n# a remark\n#2,4,5.5,-0.006\n",
    ] {
        assert_eq!(clusters(content, &ReadOptions::default()), CLEAN, "{content:?}");
    }
}

#[test]
fn columns_are_chosen_by_name_or_number() {
    let choose = |columns: [&str; 3]| {
        let mut options = ReadOptions::default();
        options.columns = Some(columns.map(String::from));
        options
    };
    assert_eq!(clusters("x,u,v,w\n0,1.5,-2.25,3\n0,4,5.5,-0.006", &choose(["u", "v", "w"])), CLEAN);
    assert_eq!(clusters("3 2 4 1\n0 -2.25 1.5 3\n0 5.5 4 -0.006", &choose(["3", "2", "4"]))[1..], CLEAN);
}

#[test]
fn events_are_named_by_their_column_or_their_file() {
    let options = ReadOptions::default();
    let events = read("a.csv", "Event;x;y;z;ADC\n07;1;2;3;4,5\n07;1;2;;\n2;1;2;3;6\n", &options).unwrap();
    assert_eq!(
        events.iter().map(|event| (&*event.name, event.clusters.len())).collect::<Vec<_>>(),
        [("07", 2), ("2", 1)]
    );
    assert!(events[0].clusters[1][2].is_nan());
    assert_eq!(events[0].amplitudes.as_ref().unwrap()[0], 4.5);

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(b"1.5 -2.25 3\n4 5.5 -0.006\n").unwrap();
    let packed = packed.finish().unwrap();
    let event = read("run_3.xyz.gz", &packed, &options).unwrap().remove(0);
    assert_eq!((&*event.name, &event.clusters[..]), ("run_3", &CLEAN[..]));
    assert!(read("cut.csv.gz", &packed[..packed.len() - 9], &options).unwrap_err().contains("cut.csv.gz"));
    assert!(["", "x,y,z\n"].iter().all(|content| clusters(content, &options).is_empty()));
}

#[test]
fn an_ambiguous_or_broken_table_gets_its_cause() {
    let mut options = ReadOptions::default();
    options.unit = Some(Unit::Cm);
    for (content, expected) in [
        ("x;y;z\n1,5;2;3\n1.234;2;3\n", "line 3: `1.234` has `.` where earlier numbers have `,`"),
        ("x;y;z\n1.234,5;2;3\n", "`1.234,5` in column `x` is not a number"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 has 6 values where the table has 3 columns"),
        ("x,y,z\r\n\r\n1,2,3\r\n\r\n1,2\r\n", "line 5 has 2 values"),
        ("x,y,z\n\n1,2,3\n\n1,2", "line 5 has 2 values"),
        ("title\nx,y,z\n1,2,3\n1,two,3\n", "line 4: `two` in column `y` is not a number"),
        ("a,b,c\n1,2,3\n", "no columns x, y and z, only `a`, `b`, `c`"),
        ("x,y\n1,2\n", "found no header with x, y and z"),
        ("x,y,z,x\n1,2,3,4\n", "two columns are named `x`"),
        ("x [mm],y [mm],z [mm]\n1,2,3\n", "give --unit mm"),
        ("event,x,y,z\n1,1,2,3\n2,1,2,3\n1,1,2,3\n", "line 4 returns to event `1`"),
        ("event,x,y,z\n1,1,2,3\n,1,2,3\n", "line 3 names no event"),
        ("x\0,\0y\0", "not UTF-8"),
    ] {
        let message = read("bad.csv", content, &options).unwrap_err();
        assert!(message.contains("bad.csv") && message.contains(expected), "{content:?}: {message}");
    }
}

#[test]
fn users_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("=1+1.csv"), folder.path());
    fs::write(&file, "x;y;z;track;@note\n1,5;2;3;-7;=A1\n1;2;3;+8;\"say \"\"a, b\"\"\"\n").unwrap();
    succeed(&[&"tracks", &file, &"--detector", &"panda", &"--out", &out]);
    assert_eq!(
        fs::read_to_string(out.join("clusters.csv")).unwrap(),
        "event,x,y,z,track,input_track,'@note\n'=1+1,1.5,2,3,-1,-7,'=A1\n'=1+1,1,2,3,-1,+8,\"say \"\"a, b\"\"\"\n"
    );
}
