//! Shares each step's chunks among threads.
//!
//! A step lasts microseconds, too short to put threads to sleep between steps. Helpers spin instead.
//! The leader waits for work, never for a thread, so one that the system has paused delays nobody
//! unless it holds a chunk. Each thread starts on the same part of the volume every step, which
//! keeps its cache warm, and then takes what others have left.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// Fewer items than this for each thread cost more to share than to do.
const LEAST_SHARE: usize = 3;
const DISMISSED: u64 = u64::MAX;

#[derive(Default)]
#[repr(align(128))]
struct OwnLine(AtomicU64);

pub struct Crew {
    items: Vec<AtomicU32>,
    /// Each thread's range of `items`: the next in the low half, the end in the high half.
    shares: Vec<OwnLine>,
    /// How many lists have been handed out, above the 16 bits that say among how many threads.
    call: OwnLine,
    done: OwnLine,
}

impl Crew {
    pub fn new(threads: usize, most_items: usize) -> Self {
        Self {
            items: (0..most_items).map(|_| AtomicU32::new(0)).collect(),
            shares: (0..threads).map(|_| OwnLine::default()).collect(),
            call: OwnLine::default(),
            done: OwnLine::default(),
        }
    }

    /// Runs `lead` here and `help` with each other thread's number, which is to call [`Crew::help`].
    pub fn gather<R>(&self, lead: impl FnOnce() -> R, help: impl Fn(usize) + Sync) -> R {
        struct Dismiss<'a>(&'a Crew);
        impl Drop for Dismiss<'_> {
            fn drop(&mut self) {
                self.0.call.0.store(DISMISSED, Release);
            }
        }
        self.call.0.store(0, Relaxed);
        rayon::in_place_scope(|scope| {
            let (_dismiss, help) = (Dismiss(self), &help);
            (1..self.shares.len()).for_each(|thread| scope.spawn(move |_| help(thread)));
            lead()
        })
    }

    /// Returns when `work` has been done on every item, here or by a helper.
    pub fn share(&self, items: &[u32], mut work: impl FnMut(u32)) {
        let threads = self.shares.len().min(items.len() / LEAST_SHARE);
        if threads < 2 {
            return items.iter().copied().for_each(work);
        }
        self.items.iter().zip(items).for_each(|(slot, &item)| slot.store(item, Relaxed));
        self.done.0.store(0, Relaxed);
        for (thread, share) in self.shares[..threads].iter().enumerate() {
            let [start, end] = [thread, thread + 1].map(|edge| (edge * items.len() / threads) as u64);
            share.0.store(end << 32 | start, Release);
        }
        self.call.0.store(((self.call.0.load(Relaxed) >> 16) + 1) << 16 | threads as u64, Release);
        self.drain(0, threads, &mut work);
        wait_until(|| self.done.0.load(Acquire) == items.len() as u64);
    }

    /// Does `work` on shared items until the leader is done.
    pub fn help(&self, thread: usize, mut work: impl FnMut(u32)) {
        let mut answered = 0;
        loop {
            wait_until(|| self.call.0.load(Relaxed) != answered);
            answered = self.call.0.load(Acquire);
            let threads = answered as u16 as usize;
            if answered == DISMISSED {
                return;
            } else if thread < threads {
                self.drain(thread, threads, &mut work);
            }
        }
    }

    fn drain(&self, thread: usize, threads: usize, work: &mut impl FnMut(u32)) {
        // Counted even if `work` panics, so that the leader gets to the end of the scope and sees the panic.
        struct Taken<'a>(&'a AtomicU64, u64);
        impl Drop for Taken<'_> {
            fn drop(&mut self) {
                if self.1 > 0 {
                    self.0.fetch_add(self.1, Release);
                }
            }
        }
        let mut taken = Taken(&self.done.0, 0);
        let next_in = |range: u64| ((range as u32 as u64) < range >> 32).then_some(range as u32 as usize);
        for owner in (thread..threads).chain(0..thread) {
            let share = &self.shares[owner].0;
            while let Some(next) =
                next_in(share.load(Relaxed)).and_then(|_| next_in(share.fetch_add(1, Acquire)))
            {
                taken.1 += 1;
                work(self.items[next].load(Relaxed));
            }
        }
    }
}

fn wait_until(ready: impl Fn() -> bool) {
    let mut spins = 0;
    while !ready() {
        if spins < 500 {
            spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}
