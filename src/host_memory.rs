//! How much memory this process may still take, and the most it has taken. Known on Linux only.

use std::fs::read_to_string;
use std::path::Path;

use crate::Error;

/// The least of what the machine has available and what the process's limits leave: its control
/// groups, as Slurm and containers set them, and `ulimit -v`.
pub fn free_bytes() -> Option<u64> {
    let machine = number_after("/proc/meminfo", "MemAvailable:")? * 1024;
    let address_space = number_after("/proc/self/limits", "Max address space")
        .zip(number_after("/proc/self/status", "VmSize:"))
        .map(|(limit, used)| limit.saturating_sub(used * 1024));
    [Some(machine), address_space, free_in_control_groups()].into_iter().flatten().min()
}

pub fn peak_bytes() -> Option<u64> {
    Some(number_after("/proc/self/status", "VmHWM:")? * 1024)
}

pub fn shortage(needed: u64) -> Error {
    Error::Memory { place: "host", needed, free: free_bytes().unwrap_or(0) }
}

fn free_in_control_groups() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    let free_in_hierarchy = |line: &str| {
        // File cache counts as used but gives way, so only anonymous memory is subtracted.
        let (root, group, limit, used) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", group, "memory.max", "anon "),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", "total_rss "),
            _ => return None,
        };
        let free_in = |group: &Path| {
            let folder = Path::new(root).join(group);
            Some(
                number_after(folder.join(limit), "")?
                    .saturating_sub(number_after(folder.join("memory.stat"), used)?),
            )
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(free_in).min()
    };
    groups.lines().filter_map(free_in_hierarchy).min()
}

fn number_after(path: impl AsRef<Path>, label: &str) -> Option<u64> {
    let text = read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
