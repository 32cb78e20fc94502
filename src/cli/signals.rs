//! Ctrl-C and SIGTERM end the process at once, whatever it is doing, and leave nothing half-written.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

pub const INTERRUPTED: u8 = 130;

static LEAVING: AtomicBool = AtomicBool::new(false);

pub fn exit_cleanly_on_interruption() {
    // Without handlers the signals still end the process, as kill -9 would, which is safe too.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGXFSZ]) else { return };
    std::thread::spawn(move || {
        // Catching SIGXFSZ turns a limit on file sizes into an ordinary write error.
        if signals.forever().any(|signal| signal != SIGXFSZ) {
            LEAVING.store(true, SeqCst);
            isofront::output::abandon_unfinished();
            crate::say(
                "\ninterrupted; finished results are kept, and a batch goes on from there when run again",
            );
            // Not `exit`, whose handlers would shut CUDA down under the other threads' feet.
            signal_hook::low_level::exit(INTERRUPTED.into());
        }
    });
}

/// An interruption makes writes fail, and is the cause to report.
pub fn wait_if_interrupted() {
    while LEAVING.load(SeqCst) {
        std::thread::park();
    }
}
