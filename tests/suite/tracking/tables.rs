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
        "\u{feff}1.5,-2.25,3\n4,5.5,-0.006\n",
        "adc/I:x/F:y:z/D\n9 1.5 -2.25 3\n9 4 5.5 -0.006\n",
        "adc/I:x/F:y/F:z/F\n9,1.5,-2.25,3\n9,4,5.5,-0.006\n",
        "x,y,z,note\n1.5,-2.25,3,\"two\nlines, quoted\"\n4,5.5,-0.006,a 2\" pad\n",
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
    assert!(read("a.csv", "0 1 2 3", &choose(["x", "y", "z"])).unwrap_err().contains("its 4 columns have no names"));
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
fn events_are_told_apart_by_any_usual_columns_or_by_those_asked_for() {
    let names = |content: &str, event: Option<&[&str]>| {
        let mut options = ReadOptions::default();
        options.event = event.map(|names| names.iter().map(|&name| name.to_owned()).collect());
        read("a.csv", content, &options).unwrap().into_iter().map(|event| event.name).collect::<Vec<_>>()
    };
    for name in ["entry", "EventNo", "evt_id", "iEvent", "Event #", "fEventNumber", "event/I"] {
        let separator = if name.contains('/') { ":" } else { "," };
        let content = format!("{}\n4,1,2,3\n4,1,2,3\n5,1,2,3\n", [name, "x", "y", "z"].join(separator));
        assert_eq!(names(&content, None), ["4", "5"], "{name}");
    }
    let runs = "run,event,x,y,z,gate\n7,1,1,2,3,a\n7,2,1,2,3,a\n8,2,1,2,3,b\n8,1,1,2,3,b\n";
    assert_eq!(names(runs, None), ["1", "2", "8_2", "8_1"]);
    assert_eq!(names(runs, Some(&["Run", "event"])), ["7_1", "7_2", "8_2", "8_1"]);
    assert_eq!(names(runs, Some(&["gate"])), ["a", "b"]);
    assert_eq!(names(runs, Some(&[])), ["a"]);
}

#[test]
fn the_log_names_the_columns_that_were_taken() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("a.txt"), folder.path().join("out"));
    let log = |content: &str, flags: [&str; 2]| {
        fs::write(&file, content).unwrap();
        let output = succeed(&[&"tracks", &file, &"--detector=panda", &"--out", &out, &flags[0], &flags[1]]);
        String::from_utf8(output.stderr).unwrap()
    };
    let numbered = log("1 20 2 3\n2 20 2 3\n", ["--columns=2,3,4", "--event=1"]);
    assert_eq!(numbered.matches("x, y, z = `2`, `3`, `4`; event = `1`; amplitude = none").count(), 1, "{numbered}");
    for (content, warning) in [
        ("trigger,X,Y,Z,q\n1,20,2,3,4\n2,20,2,3,4\n", Some("`trigger` changes within event `a`")),
        ("spill,event,X,Y,Z,q\n1,0,20,2,3,4\n2,0,20,2,3,4\n", Some("`spill` changes within event `0`")),
        ("entry,X,Y,Z,q\n1,20,2,3,4\n2,20,2,3,4\n3,20,2,3,4\n", Some("each event has one cluster")),
        ("spill,event,X,Y,Z,q\n1,0,20,2,3,4\n1,0,20,2,3,4\n2,1,20,2,3,4\n", None),
    ] {
        let log = log(content, ["--json", "--threads=1"]);
        assert!(log.contains("amplitude = `q`") && log.contains(warning.unwrap_or_default()), "{log}");
        assert_eq!(log.contains("--event"), warning.is_some(), "{log}");
    }
}

/// Large enough that the second reader runs ahead through each of them.
#[test]
fn large_events_are_read_whole() {
    let rows = |event: usize| format!("{event},1,2,3,{}\n", "a".repeat(100_000)).repeat(350 + event);
    let events = read("a.csv", format!("event,x,y,z,note\n{}{}", rows(0), rows(1)), &ReadOptions::default()).unwrap();
    assert_eq!(events.iter().map(|event| event.clusters.len()).collect::<Vec<_>>(), [350, 351]);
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
        ("x,y,z\n1,2,3\nx,y,z\n1,2,3\n# note\n1,two,3\n", "line 6: `two` in column `y` is not a number"),
        ("x,y,z\n1,two,3\n1,2\n", "line 2: `two` in column `y` is not a number"),
        ("r,phi,z\n-1,2,3\n", "line 2: -1 in column `r` is not a radius"),
        ("x,y,z,err_xy,err_z\n1,2,3,0.1,\n", "line 2: the error in column `err_z` is NaN"),
        ("a,b,c\n1,2,3\n", "no columns x, y and z, only `a`, `b`, `c`"),
        ("x,y\n1,2\n", "found no header with x, y and z"),
        ("x,y,z,x\n1,2,3,4\n", "two columns are named `x`"),
        ("x [mm],y [mm],z [mm]\n1,2,3\n", "give the setting `unit` = mm"),
        ("event,x,y,z\n1,1,2,3\n2,1,2,3\n1,1,2,3\n", "line 4 returns to event `1`"),
        ("event,x,y,z\n1,1,2,3\n,1,2,3\n", "line 3 names no event"),
        ("x,y,z,note\n1,2,3,a\n\n1,2,3,\"hot\n1,2,3,b\n1,2,3,c\n", "line 4 opens a quote"),
        ("x;y;z;note\r\n1;2;3;\"hot\r\n1,5;2;3;\"hot\r\n1;2;3;c", "line 2 opens a quote"),
        ("note,x,y,z\n\"hot,1,2,3\n\"hot,1,2,3\n", "line 2 opens a quote"),
        ("0 1 2 3\n", "its 4 columns have no names"),
        ("# made today\n0,1,2,3,4\n", "its 5 columns have no names"),
        ("# evt hit_x hit_y hit_z\n0 1 2 3\n", "only `evt`, `hit_x`, `hit_y`, `hit_z`"),
        ("# r theta phi\n1 2 3\n", "only `r`, `theta`, `phi`"),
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
