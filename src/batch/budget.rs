//! Lets rows run side by side for as long as their planned memory fits.

use std::sync::{Condvar, Mutex, MutexGuard};

pub struct Budget {
    pub bytes: u64,
    state: Mutex<State>,
    changed: Condvar,
}

/// Rows are admitted in the order in which they asked, so small ones cannot starve a large one.
#[derive(Default)]
struct State {
    taken: u64,
    asked: u64,
    admitted: u64,
}

pub struct Share<'a>(&'a Budget, u64);

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Waits until `bytes` are free. Whoever asks for the whole budget or more runs alone.
    pub fn take(&self, bytes: u64) -> Share<'_> {
        let (bytes, mut state) = (bytes.min(self.bytes), self.state());
        let ticket = state.asked;
        state.asked += 1;
        let must_wait = |state: &mut State| state.admitted != ticket || bytes > self.bytes - state.taken;
        let mut state = self.changed.wait_while(state, must_wait).expect("counting cannot panic");
        state.admitted += 1;
        state.taken += bytes;
        self.changed.notify_all();
        Share(self, bytes)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("counting cannot panic")
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.state().taken -= self.1;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn shares_never_add_up_to_more_than_the_budget() {
        let (budget, held) = (&Budget::new(100), &AtomicU64::new(0));
        std::thread::scope(|scope| {
            for seed in 0..6 {
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed(seed);
                    for bytes in std::iter::repeat_with(|| random.u64(1..120)).take(200) {
                        let (_share, counted) = (budget.take(bytes), bytes.min(100));
                        assert!(held.fetch_add(counted, SeqCst) + counted <= 100);
                        std::thread::yield_now();
                        held.fetch_sub(counted, SeqCst);
                    }
                });
            }
        });
    }
}
