//! The command line: the only place that prints or exits.

mod batch;
mod info;
mod reference;
mod signals;
mod single;
mod summary;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use isofront::job::{EvolveOptions, Job, SegmentOptions};
use isofront::{Error, Result};

const EXIT_CODES: &str = "Exit codes: 0 done; 1 the machine failed; 2 wrong usage or input; \
                          3 done, but the status is not ok; 130 interrupted.";

/// 3D level-set segmentation, on the GPU or the CPU with the same result.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// From a scan and a seed to a mask
    #[command(after_help = "Examples:\n  \
        isofront segment t1.nii.gz --seed 70,120,100 --lower 195 --curvature 0.2 -o out\n  \
        isofront segment dicom/ --seed-mm -80,-20,140 --lower -1000 --upper -500 -o lung")]
    Segment {
        /// A file, a folder of slices, or a DICOM folder
        scan: PathBuf,
        /// The folder to write to
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        #[command(flatten)]
        options: Box<SegmentOptions>,
    },
    /// The bare solver on your own phi and D: phi_t = (W kappa - D) |grad phi|
    #[command(
        after_help = "Example:\n  isofront evolve --phi phi.nii.gz --speed d.nii.gz --curvature 1 --time 20 -o out"
    )]
    Evolve {
        /// The folder to write to
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
        #[command(flatten)]
        options: Box<EvolveOptions>,
    },
    /// Many scans in one process; options given here are the defaults for every row
    #[command(after_help = "Examples:\n  \
        isofront batch study.csv -o results --save mask,overview\n  \
        isofront batch scans/*.nii.gz -o results --seed 70,120,100 --lower 195")]
    // An option may get the one that it needs from a row.
    #[command(mut_args = |arg| arg.requires(clap::builder::Resettable::Reset))]
    Batch(Box<batch::Options>),
    /// A scan's geometry and values, the memory it needs, and a picture to choose a seed in
    Info(info::Options),
    /// Print a shell's completion script
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
    /// Print docs/options.md
    #[command(hide = true)]
    Reference,
}

/// How a command that got to its end went.
enum Outcome {
    Ok,
    /// Outputs were written, but their status is not ok.
    Troubled,
    SomeFailed,
}

fn main() -> ExitCode {
    let matches = Arguments::command().get_matches();
    let command = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    // SAFETY: no other thread exists yet.
    unsafe { shorten_cuda_start() };
    signals::exit_cleanly_on_interruption();
    let outcome = run(command, &matches);
    signals::wait_if_interrupted();
    ExitCode::from(match outcome {
        Ok(Outcome::Ok) => 0,
        Ok(Outcome::Troubled) => 3,
        Ok(Outcome::SomeFailed) => 1,
        Err(error) => {
            say(&format!("error: {error}"));
            match error {
                Error::Usage(_) | Error::Input { .. } => 2,
                Error::Interrupted => signals::INTERRUPTED,
                _ => 1,
            }
        }
    })
}

fn run(command: Command, matches: &ArgMatches) -> Result<Outcome> {
    match command {
        Command::Segment { scan, output, options } => {
            single::run(&options.running, || Job::segment(&scan, &output, &options))
        }
        Command::Evolve { output, options } => {
            single::run(&options.running, || Job::evolve(&output, &options))
        }
        Command::Batch(options) => batch::run(&options, matches.subcommand().map_or(matches, |(_, own)| own)),
        Command::Info(options) => info::run(&options),
        Command::Reference => print(&reference::page(Arguments::command())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "isofront", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    }
}

/// By default the driver sets up eight work queues, which takes a tenth of a second; isofront needs one.
///
/// # Safety
/// No other thread may be running.
unsafe fn shorten_cuda_start() {
    const QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if std::env::var_os(QUEUES).is_none() {
        // SAFETY: passed on to the caller.
        unsafe { std::env::set_var(QUEUES, "1") };
    }
}

/// To stderr. Nobody listening is no reason to fail a finished job.
fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text.trim_end());
}

/// To stdout, whose reader may have left early, as `head` does.
fn print(text: &str) -> Result<Outcome> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(source) if source.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Write { path: "standard output".into(), source })
        }
        _ => Ok(Outcome::Ok),
    }
}
