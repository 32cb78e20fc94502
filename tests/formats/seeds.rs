use isofront::formats::{SeedPoint, read_seeds};

use crate::scratch::*;

pub const CSV: &str = "x,y,z,radius,label\n1,2,3,1.5,2\n4,5,6,,\n";
pub const MARKUPS: &str = r#"{"markups": [{"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm",
    "controlPoints": [{"label": "7", "position": [1.5, -2, 3], "positionStatus": "defined"},
                      {"label": "8", "position": "", "positionStatus": "undefined"}]}]}"#;
pub const FCSV: &str = "# Markups fiducial file version = 5.6\n# CoordinateSystem = LPS\n\
    # columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n\
    1,1.5,-2,3,0,0,0,1,1,1,0,\"7, left\",,,2,0\n2,,,,0,0,0,1,1,1,0,8,,,0,0\n";

fn seeds(name: &str, text: &str) -> isofront::Result<Vec<SeedPoint>> {
    read_seeds(&Scratch::new().file(name, text))
}

fn in_mm(position: [f64; 3]) -> SeedPoint {
    SeedPoint { position, in_mm: true, radius: None, label: None }
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
    let expected = [
        SeedPoint { position: [1.0, 2.0, 3.0], in_mm: false, radius: Some(1.5), label: Some(2) },
        SeedPoint { in_mm: false, ..in_mm([4.0, 5.0, 6.0]) },
    ];
    for text in [
        CSV,
        "\u{feff}sep=;\r\nX;Y;Z;Radius;Label\r\n1;2;3;1,5;2,0\r\n;;;;\r\n4;5;6\r\n",
        "Seeds, by x\t\t\n\n label \tnote\tz\ty\tx\tradius\t\n2\ta, b\t3\t2\t1\t1,5\t\n\t\t6\t5\t4\n",
        ",x,y,z,radius,label\r0, \"1\" ,2,3,\"1,5\",2\r1,4,5,6e0",
    ] {
        assert_eq!(seeds("seeds.csv", text).unwrap(), expected, "{text:?}");
    }
    assert_eq!(seeds("mm.txt", "X (mm);Y (mm);Z (mm)\n-12,345;0;1").unwrap(), [in_mm([-12.345, 0.0, 1.0])]);
}

#[test]
fn a_bad_table_names_the_line_and_the_cause() {
    for (text, words) in [
        ("", &["empty"][..]),
        ("1,2,3\n", &["header"]),
        ("x,y,z\n", &["no seed"]),
        ("x,y\n1,2\n", &["x,y,z"]),
        ("x,y,z,x\n1,2,3,4\n", &["x is there twice"]),
        ("x,y,z,x_mm,y_mm,z_mm\n1,2,3,4,5,6\n", &["both"]),
        ("x,y,z,radius_mm\n1,2,3,4\n", &["radius_mm"]),
        ("x,y,z\r\n\r\n1,2,3\r\n1,2,\r\n", &["line 4", "three coordinates"]),
        ("x,y,z\n1,5,2,5,3,5\n", &["line 2", "dot"]),
        ("x,y,z\n1,NaN,3\n", &["line 2", "NaN"]),
        ("x,y,z\n\"1,234\",2,3\n", &["1,234", "thousands"]),
        ("x;y;z\n1.234;2,5;3\n", &["1.234", "thousands"]),
        ("x,y,z,label\n1,2,3,0\n", &["label", "from 1"]),
        ("x,y,z,label\n1,2,3,1.5\n", &["label", "whole"]),
        ("x,y,z,radius\n1,2,3,-1\n", &["radius"]),
    ] {
        assert_input_error(seeds("seeds.csv", text), words);
    }
}

#[test]
fn slicers_points_come_out_in_ras_and_their_names_are_no_labels() {
    for (name, text) in [("points.mrk.json", MARKUPS), ("POINTS.FCSV", FCSV)] {
        assert_eq!(seeds(name, text).unwrap(), [in_mm([-1.5, 2.0, 3.0])]);
        assert_eq!(seeds(name, &text.replace("LPS", "RAS")).unwrap(), [in_mm([1.5, -2.0, 3.0])]);
        assert_input_error(seeds(name, &text.replace("LPS", "IJK")), &["IJK"]);
    }
    assert_eq!(seeds("old.fcsv", &FCSV.replace("LPS", "0")).unwrap(), [in_mm([1.5, -2.0, 3.0])]);
    assert_input_error(seeds("bare.fcsv", "1,1,2,3\n"), &["LPS or RAS"]);
    assert_input_error(seeds("box.mrk.json", &MARKUPS.replace("Fiducial", "ROI")), &["ROI"]);
}
