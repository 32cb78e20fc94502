//! Every model gives the same bits on every engine, and copes with awkward scans.

use isofront::segment::{Edge, Refine, Seed, Window};
use isofront::solver::Gpu;
use ndarray::s;

use super::*;

/// Scans with gaps, thick slices, one slice, one voxel and seeds on the border, and one with two labels.
fn jobs() -> Vec<(Scan, Start)> {
    let mut gappy = phantom(ball(MIDDLE, 12.0), 10.0);
    gappy.iter_mut().step_by(97).for_each(|value| *value = f32::NAN);
    gappy.slice_mut(s![..14, .., ..]).fill(f32::INFINITY);
    let plain = phantom(ball(MIDDLE, 12.0), 10.0);
    let mut jobs = vec![
        (scan(gappy), Start::seed([25.0; 3])),
        (
            Scan::from_view(plain.slice(s![..;3, .., ..]), Some([1.0, 1.0, 3.0])),
            Start::seed([24.0, 24.0, 8.0]),
        ),
        (Scan::from_view(plain.slice(s![24..25, .., ..]), None), Start::seed([24.0, 24.0, 0.0])),
        (Scan::from_view(plain.slice(s![24.., 24.., 24..]), None), Start::seed([0.0; 3])),
        (scan(Array3::from_elem((1, 1, 1), 100.0)), Start::seed([0.0; 3])),
        (touching_pair().0, labelled_seeds(&[[14.0, 24.0, 24.0], [33.0, 24.0, 24.0]])),
    ];
    let seeds = jobs.iter_mut().flat_map(|(_, start)| &mut start.seeds);
    seeds.for_each(|seed| *seed = Seed { radius: Some(7.0), ..*seed });
    jobs
}

fn outcomes(model: Model, engine: &Engine, threads: usize) -> Vec<impl PartialEq + use<>> {
    let settings = Settings::new(model);
    let outcome = |(scan, start): &(Scan, Start)| {
        let result = segment(scan, start, &settings, &mut Solver::new(engine.clone())).unwrap();
        assert!(result.voxels > 0, "{model:?} found nothing in {:?}", scan.grid.shape);
        let candidates = serde_json::to_string(&result.candidates).unwrap();
        let phi = result.mask.phi.to_array().mapv(f32::to_bits);
        (phi, result.mask.to_array(), result.iterations, result.parameters, candidates)
    };
    isofront::job::thread_pool(threads).unwrap().install(|| jobs().iter().map(outcome).collect::<Vec<_>>())
}

macro_rules! same_bits {
    ($($name:ident: $model:expr),* $(,)?) => {$(
        mod $name {
            use super::*;

            fn assert_as_on_one_thread(engine: &Engine) {
                let expected = outcomes($model, &Engine::Cpu(Default::default()), 1);
                for (job, (own, expected)) in outcomes($model, engine, 3).iter().zip(&expected).enumerate() {
                    assert!(own == expected, "job {job} differs");
                }
            }

            #[test]
            fn at_any_thread_count() {
                assert_as_on_one_thread(&Engine::Cpu(Default::default()));
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn on_the_gpu() {
                assert_as_on_one_thread(&Engine::Cuda(Gpu::open(0).unwrap()));
            }
        }
    )*};
}

same_bits! {
    window: Model::Window(Window { lower: Some(50.0), ..Window::default() }),
    seed_alone: Model::SeedAlone(SeedAlone::default()),
    region: Model::Region(Refine::default()),
    edge: Model::Edge(Edge::default()),
}
