use isofront::segment::{Edge, Refine, Window};

use super::*;

fn window() -> Settings {
    Settings::new(Model::Window(Window { lower: Some(50.0), ..Window::default() }))
}

#[track_caller]
fn assert_apart(result: &Segmentation, truth: &Array3<u32>) {
    for label in [1, 2] {
        let dice = dice(&result.mask.to_array().mapv(|own| own == label), &truth.mapv(|own| own == label));
        assert!(dice > 0.88, "label {label} has Dice {dice:.3}");
    }
}

#[test]
fn touching_objects_stay_apart_under_every_model_and_order_of_seeds() {
    let (scan, truth) = touching_pair();
    for settings in [window(), alone(0), Settings::new(Model::Edge(Edge::default()))] {
        let mut start = labelled_seeds(&[[14.0, 24.0, 24.0], [33.0, 24.0, 24.0]]);
        let result = run(&scan, &start, &settings);
        assert_apart(&result, &truth);
        start.seeds.reverse();
        assert_eq!(run(&scan, &start, &settings).mask.to_array(), result.mask.to_array());
    }
}

#[test]
fn a_click_near_an_edge_or_the_neck_holds_its_object() {
    let (scan, truth) = touching_pair();
    for places in [[[6.0, 24.0, 24.0], [26.0, 24.0, 24.0]], [[21.0, 28.0, 24.0], [32.0, 24.0, 32.0]]] {
        assert_apart(&run(&scan, &labelled_seeds(&places), &window()), &truth);
    }
}

#[test]
fn a_label_map_is_refined_label_by_label() {
    let (scan, truth) = touching_pair();
    let rough = cube(|at| {
        [(1, 14.6), (2, 32.4)]
            .map(|(label, x)| u8::from(ball([x, 24.0, 24.0], 8.0)(at) < 0.0) * label)
            .iter()
            .sum::<u8>()
    });
    let start = Start::from_labels(&Scan::from_array(rough, None)).unwrap();
    assert_apart(&run(&scan, &start, &Settings::new(Model::Region(Refine::default()))), &truth);
}
