//! Files that take effect while the coordinator runs.
//!
//! They are polled and compared, which works alike for an editor, a rename, and the swapped link
//! of a Kubernetes secret.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::{task::spawn_blocking, time::sleep};

use crate::{StartError, limits::RELOAD_POLL};

pub(crate) trait Reloadable: Default + Send + Sync + 'static {
    /// One word, for the log and for a metric's label.
    const WHAT: &str;

    /// Takes the files' new contents whole, or changes nothing and says what is wrong.
    fn load(&self, files: &[(&Path, &[u8])]) -> Result<(), String>;
}

type Contents = Result<Vec<Vec<u8>>, String>;

pub(crate) struct Watched<T> {
    pub(crate) value: Arc<T>,
    paths: Arc<[PathBuf]>,
    at_start: Contents,
    is_current: AtomicBool,
}

impl<T: Reloadable> Watched<T> {
    pub(crate) fn open(paths: Vec<PathBuf>) -> Result<Arc<Self>, StartError> {
        let at_start = read(&paths);
        let watched =
            Self { value: Arc::default(), paths: paths.into(), at_start, is_current: true.into() };
        watched.load(&watched.at_start).map_err(StartError::new)?;
        Ok(Arc::new(watched))
    }

    /// False while the files are bad, and older contents stay in force.
    pub(crate) fn is_current(&self) -> bool {
        self.is_current.load(Ordering::Relaxed)
    }

    pub(crate) async fn follow(self: Arc<Self>) {
        let (mut tried, mut seen) = (self.at_start.clone(), self.at_start.clone());
        loop {
            sleep(RELOAD_POLL).await;
            let paths = self.paths.clone();
            let Ok(contents) = spawn_blocking(move || read(&paths)).await else { return };
            // Only what two looks agree on, because half of a file can be valid.
            if contents == seen && contents != tried {
                let loaded = self.load(&contents);
                self.is_current.store(loaded.is_ok(), Ordering::Relaxed);
                match loaded {
                    Ok(()) => tracing::info!(files = T::WHAT, "reloaded"),
                    Err(error) => {
                        tracing::error!(files = T::WHAT, error, "not reloaded: the old ones stay");
                    }
                }
                tried = contents.clone();
            }
            seen = contents;
        }
    }

    fn load(&self, contents: &Contents) -> Result<(), String> {
        let contents = contents.as_ref()?.iter().map(Vec::as_slice);
        self.value.load(&self.paths.iter().map(PathBuf::as_path).zip(contents).collect::<Vec<_>>())
    }
}

fn read(paths: &[PathBuf]) -> Contents {
    let read = |path: &PathBuf| {
        fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    paths.iter().map(read).collect()
}
