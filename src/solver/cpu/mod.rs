//! The CPU engine: vectors of sixteen voxels, on all threads of the current rayon pool.

mod around;
mod awake;
mod crew;
mod rule;
mod step;
mod store;

use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use awake::Awake;
use crew::Crew;
use fearless_simd::{Level, dispatch};
use step::Step;
use store::Store;

use super::engine::{Front, Problem, Round};
use super::{Costs, Weights};
use crate::Result;
use crate::volume::Patch;

/// The CPU engine at one SIMD level; by default the widest that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(Level);

impl Default for Cpu {
    fn default() -> Self {
        Self(Level::new())
    }
}

/// The CPU engine at each SIMD level that this processor has, widest first.
pub fn simd_levels() -> Vec<Cpu> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_avx512().map(Level::Avx512),
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().map(Cpu).collect()
}

impl Cpu {
    /// The instruction set in use, such as `AVX2`.
    pub fn simd_name(&self) -> String {
        format!("{:?}", self.0).chars().take_while(|&letter| letter != '(').collect::<String>().to_uppercase()
    }

    /// The most host memory that an evolution of `shape` takes, its phi before and after included.
    pub fn planned_bytes(shape: [usize; 3]) -> u64 {
        Store::most_bytes(shape)
    }

    pub(super) fn load<'a>(self, problem: Problem<'a>) -> Result<CpuFront<'a>> {
        let store = Store::new(problem.phi, problem.speed)?;
        Ok(CpuFront {
            level: self.0,
            awake: Awake::new(&store, problem.edge),
            crew: Crew::new(rayon::current_num_threads(), store.layout.chunks().len()),
            store,
            weights: problem.weights,
            edge: problem.edge,
            current: 0,
        })
    }
}

pub(super) struct CpuFront<'a> {
    level: Level,
    store: Store<'a>,
    awake: Awake,
    crew: Crew,
    weights: Weights,
    edge: bool,
    /// The phi buffer that holds the state at the start of the round.
    current: usize,
}

impl CpuFront<'_> {
    fn step_chunk(&self, chunk: u32, number: u32, round: &mut Round) {
        let parity = (self.current + number as usize - 1) % 2;
        let step = Step { store: &self.store, awake: &self.awake, weights: &self.weights, parity, number };
        if self.edge {
            dispatch!(self.level, simd => step.chunk::<_, true>(simd, chunk as usize, round));
        } else {
            dispatch!(self.level, simd => step.chunk::<_, false>(simd, chunk as usize, round));
        }
    }
}

impl Front for CpuFront<'_> {
    fn advance(&mut self, steps: u32) -> Result<Round> {
        let (number, total) = (AtomicU32::new(0), Mutex::new(Round::default()));
        let report = |own: Round| {
            let mut total = total.lock().expect("adding cannot panic");
            total.last_change = total.last_change.max(own.last_change);
            total.last_fresh_flip = total.last_fresh_flip.max(own.last_fresh_flip);
            total.gained += own.gained;
            total.visited += own.visited;
        };
        let lead = || {
            let (mut own, mut chunks) = (Round::default(), Vec::new());
            for step in 1..=steps {
                self.awake.drain_into(&mut chunks);
                number.store(step, Relaxed);
                self.crew.share(&chunks, |chunk| self.step_chunk(chunk, step, &mut own));
            }
            report(own);
        };
        let help = |thread| {
            let mut own = Round::default();
            self.crew.help(thread, |chunk| self.step_chunk(chunk, number.load(Relaxed), &mut own));
            report(own);
        };
        self.crew.gather(lead, help);
        self.current = (self.current + steps as usize) % 2;
        Ok(total.into_inner().expect("adding cannot panic"))
    }

    fn finish(self: Box<Self>, _: &mut Costs) -> Result<Patch<f32>> {
        Ok(self.store.into_patch(self.current))
    }
}
