//! Flags that several subcommands share.

use crate::Backend;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct ComputeOptions {
    /// Where to compute [default: auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Settings as YAML; where there is a ROS node for the job, the same file that it takes
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl ComputeOptions {
    /// Starts the thread pool and gives the back end. Flags win over the settings file's values (0: all cores).
    pub fn start(&self, backend: Backend, threads: usize) -> anyhow::Result<Backend> {
        let threads = self.threads.map_or(threads, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        // A lone worker would cost a hand-over for each job, and the 64 MiB of address space that glibc gives a thread.
        if threads == 1 { pool.use_current_thread() } else { pool }.build_global()?;
        Ok(self.backend.unwrap_or(backend))
    }
}
